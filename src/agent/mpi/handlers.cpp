#include "agent/mpi/handlers.hpp"

#include "agent/mpi/partners.hpp"
#include "agent/mpi/shared_state.hpp"

namespace mpisample::agent_mpi {
namespace {

void on_free_type(Call& call) {
    forget_type_sizes();
    call.run();
}

/// The standard gives a meaning to these three levels only.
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
        case Role::complete: return on_complete(call);
        case Role::free_request: return on_free_request(call);
        case Role::collective:
        case Role::neighbors: return on_collective(call);
        case Role::put:
        case Role::get: return on_one_sided(call);
        case Role::create_window: return on_create_window(call);
        case Role::free_window: return on_free_window(call);
        case Role::duplicate:
        case Role::derive:
        case Role::assemble: return on_new_communicator(call);
        case Role::free_communicator: return on_free_communicator(call);
        case Role::initialize: return on_initialize(call);
        case Role::open_session: return on_open_session(call);
        case Role::close_session: return on_close_session(call);
        case Role::free_type: return on_free_type(call);
        case Role::none:
        case Role::post_other:
        case Role::finalize:
        case Role::ask_state:
        case Role::control: call.run();
    }
}

/// Partners need only know the communicators.
constexpr bool serves_partners(Role role) {
    return role == Role::duplicate || role == Role::derive || role == Role::assemble ||
           role == Role::free_communicator || role == Role::initialize || role == Role::open_session ||
           role == Role::close_session;
}

}  // namespace

Result observe_any(const Invocation& invocation, const Abi& abi) {
    const Function& function = invocation.function;
    if (function.role == Role::control && traces_calls) {
        apply_control_level(static_cast<int>(invocation.arguments[function.signature.position(Arg::level)]));
    }
    if (running_mpi.load(std::memory_order_acquire) != &abi && !take_up_mpi(abi, function.role))
        return invocation.invoke(invocation.target, invocation.arguments);
    Call call(invocation, abi);
    note_partners(call);
    if (traces_calls || serves_partners(function.role)) {
        run_handler(call);
    } else {
        call.run();
    }
    end_partners(call);
    return call.result();
}

}  // namespace mpisample::agent_mpi
