// The start of MPI, and of its sessions.

#include "agent/mpi/communicators.hpp"
#include "agent/mpi/handlers.hpp"
#include "agent/mpi/shared_state.hpp"

namespace mpisample::agent_mpi {
namespace {

constinit std::atomic<bool> session_was_opened = false;

}  // namespace

void on_initialize(Call& call) {
    if (!call.run()) return;
    find_communicator(call.abi, call.abi.comm_world);  // The very first call may be the one that hangs.
    if (session_was_opened) return;
    call.abi.find_shared_requests();
    int level = -1;
    call.abi.query.query_thread(&level);
    calls_may_overlap = !lets_one_thread_in(level);
}

/// Each session has a thread level of its own.
void on_open_session(Call& call) {
    session_was_opened = true;
    calls_may_overlap = true;
    if (!call.run()) return;
    call.abi.find_shared_requests();
    add_session(call.handle_behind(Arg::result));
}

void on_close_session(Call& call) {
    remove_session(call.handle_behind(Arg::result));
    call.run();
}

}  // namespace mpisample::agent_mpi
