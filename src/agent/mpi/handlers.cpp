#include "agent/mpi/handlers.hpp"

#include "agent/mpi/open_call.hpp"
#include "agent/mpi/shared_state.hpp"

namespace mpisample::agent::mpi {
namespace {

void on_free_type(Call& call) {
    forget_type_sizes();
    call.run();
}

/// MPI_Pcontrol. The standard defines only these levels: 0 disables profiling, 1 enables it, and 2 flushes.
void apply_control_level(int level) {
    if (level == 0 || level == 1) tracing::set_paused(tracing::PauseReason::mpi_pcontrol, level == 0);
    if (level == 2) tracing::flush();
}

void run_handler(Call& call) {
    switch (call.function().role) {
        case Role::transfer: return on_transfer(call);
        case Role::probe: return on_probe(call);
        case Role::receive_probed: return on_receive_probed(call);
        case Role::start: return on_start(call);
        case Role::complete:
        case Role::test_some: return on_complete(call);
        case Role::free_request: return on_free_request(call);
        case Role::collective:
        case Role::neighbors: return on_collective(call);
        case Role::put:
        case Role::get: return on_one_sided(call);
        case Role::access: return on_access(call);
        case Role::expose:
        case Role::start_epoch:
        case Role::complete_epoch:
        case Role::await_epoch: return on_epoch(call);
        case Role::sync: return on_sync(call);
        case Role::create_window:
        case Role::open_file: return on_new_shared_object(call);
        case Role::free_window:
        case Role::close_file: return on_free_shared_object(call);
        case Role::duplicate:
        case Role::derive:
        case Role::assemble: return on_new_communicator(call);
        case Role::free_communicator: return on_free_communicator(call);
        case Role::initialize: return on_initialize(call);
        case Role::finalize: return on_finalize(call);
        case Role::open_session: return on_open_session(call);
        case Role::close_session: return on_close_session(call);
        case Role::free_type: return on_free_type(call);
        case Role::none:
        case Role::ask_state:
        case Role::control: call.run();
    }
}

constexpr std::uint8_t turn_flags(const Function& function) {
    if (function.role == Role::initialize) return Turn::starts_mpi;
    if (function.role == Role::finalize) return Turn::ends_mpi;
    return function.signature.has(Arg::index) ? Turn::takes_any : 0;
}

}  // namespace

Result observe_any(const Invocation& invocation, const Abi& abi) {
    const Function& function = invocation.function;
    if (function.role == Role::control && traces_calls) {
        apply_control_level(static_cast<int>(invocation.arguments[function.signature.position(Arg::level)]));
    }
    if (running_mpi.load(std::memory_order_acquire) != &abi && !adopt_mpi(abi, function.role))
        return invocation.invoke(invocation.target, invocation.arguments);
    Call call(invocation, abi);
    if (invocation.is_outermost && may_end_turn(function.role))
        open_call.may_end_turn(turn_flags(function), function.polls());
    run_handler(call);
    return call.result();
}

}  // namespace mpisample::agent::mpi
