// Handles the start and end of MPI, by MPI_Init or by sessions.

#include <cstring>

#include "agent/mpi/handlers.hpp"
#include "agent/mpi/syncs.hpp"
#include "agent/tracing/connection.hpp"

namespace mpisample::agent::mpi {
namespace {

constinit std::atomic<bool> session_was_opened = false;

/// Makes this MPI the `running_mpi`. Returns false if the tables already hold the handles of another MPI.
bool claim_tables(const Abi& abi) {
    const Abi* other = nullptr;
    return running_mpi.compare_exchange_strong(other, &abi) || other == &abi;
}

void name_library(const Abi& abi) {
    // The largest MPI_MAX_LIBRARY_VERSION_STRING. It is static, since a fibre's stack may be too small for it.
    static constinit char version[8192] = {};
    int length = 0;
    shared::Control* const control = tracing::control();
    if (control != nullptr && abi.query.get_library_version != nullptr &&
        abi.query.get_library_version(version, &length) == 0)
        std::memcpy(control->mpi_library, version, sizeof control->mpi_library - 1);
}

void begin_world(const Abi& abi) {
    if (!claim_tables(abi)) return;
    name_library(abi);
    open_variables(abi);
    // Register MPI_COMM_WORLD now, so that even a first call that hangs has been counted.
    if (const Communicator* const world = find_communicator(abi, abi.comm_world))
        thinning_level = base::DutyCycle::level_for(static_cast<std::uint32_t>(world->local.size()));
    if (session_was_opened) return;
    abi.find_shared_requests();
    int level = -1;
    abi.query.query_thread(&level);
    calls_may_overlap = !lets_one_thread_in(level);
}

}  // namespace

[[gnu::noinline]] bool adopt_mpi(const Abi& abi, Role role) {
    if (running_mpi != nullptr) return false;
    if (role == Role::initialize || role == Role::open_session) return true;
    if (role == Role::ask_state) return false;
    // MPI may have been initialised without our seeing it, for example by OpenSHMEM.
    int is_initialized = 0, is_finalized = 0;
    abi.query.initialized(&is_initialized);
    abi.query.finalized(&is_finalized);
    if (is_initialized != 0 && is_finalized == 0) begin_world(abi);
    return running_mpi == &abi;
}

void forget_mpi(const Abi& abi) {
    const Abi* gone = &abi;
    if (running_mpi.compare_exchange_strong(gone, nullptr)) forget_type_sizes();
}

void on_initialize(Call& call) {
    Sync sync(call, nullptr);
    if (!call.run()) return;
    begin_world(call.abi);
    if (running_mpi == &call.abi) sync.finish(call, known_communicator(call.abi, call.abi.comm_world));
}

void on_finalize(Call& call) {
    close_variables();
    Communicator* const world = known_communicator(call.abi, call.abi.comm_world);
    Sync sync(call, world);
    if (call.run()) sync.finish(call, world);
}

/// Each session has its own thread level, so from here on calls are assumed to be concurrent.
void on_open_session(Call& call) {
    session_was_opened = true;
    calls_may_overlap = true;
    if (!call.run() || !claim_tables(call.abi)) return;
    call.abi.find_shared_requests();
    add_session(call.handle_behind(Arg::result));
}

void on_close_session(Call& call) {
    remove_session(call.handle_behind(Arg::result));
    call.run();
}

}  // namespace mpisample::agent::mpi
