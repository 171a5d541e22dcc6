// Handles one-sided communication and its synchronisation.
//
// Post-start-complete-wait epochs are recorded like empty messages, called "signals". MPI_Win_post signals each origin,
// and MPI_Win_complete signals each target. A call that needs a peer's signal records an "await" with the same sequence
// number.

#include <new>

#include "agent/mpi/handlers.hpp"
#include "agent/mpi/requests.hpp"
#include "agent/mpi/shared_state.hpp"

namespace mpisample::agent::mpi {
namespace {

/// The groups of a window's latest MPI_Win_post and MPI_Win_start. MPI lets only one thread at a time use each.
struct Epochs {
    Members origins, targets;
};
constinit HandleTable<Epochs*> window_epochs;

/// The target of the thread's last put or get. MPI_Win_flush_all and MPI_Win_unlock_all are assumed to wait for it.
constinit thread_local std::int32_t latest_target = format::mpi::no_peer;

Epochs* epochs_of(Handle window) {
    const TableLock lock;
    if (Epochs* const* known = window_epochs.find(window)) return *known;
    Epochs** const place = window_epochs.add(window, nullptr);
    void* const memory = place != nullptr ? std::malloc(sizeof(Epochs)) : nullptr;
    return memory != nullptr ? *place = new (memory) Epochs : nullptr;
}

Event signal_with(const Communicator& communicator, Kind kind, std::int32_t tag, std::int32_t peer) {
    Event event = communicator.event(kind);
    event.peer = peer;
    event.tag = tag;
    return event;
}

void send_signals(const Call& call, Communicator& communicator, std::int32_t tag, const Members& peers) {
    for (int rank = 0; rank < peers.size(); ++rank) {
        Event event = signal_with(communicator, Kind::signal, tag, peers.world_rank(rank));
        communicator.number(event);
        record(call, communicator, event);
    }
}

/// Visits an await event for each peer. Its number is that peer's count of awaits so far plus `ahead`.
template <typename Visit>
void for_each_awaited(Communicator& communicator, std::int32_t tag, const Members& peers, int ahead, Visit visit) {
    for (int rank = 0; rank < peers.size(); ++rank) {
        Event event = signal_with(communicator, Kind::await, tag, peers.world_rank(rank));
        event.number = communicator.count(event, 0) + ahead;
        visit(event);
    }
}

void await_signals(const Call& call, Communicator& communicator, std::int32_t tag, const Members& peers, int step) {
    for_each_awaited(communicator, tag, peers, step, [&](const Event& event) {
        communicator.count(event, step);
        record(call, communicator, event);
    });
}

void show_awaited(Communicator& communicator, std::int32_t tag, const Members& peers, int ahead) {
    if (!open_call.shows_pending()) return;
    for_each_awaited(communicator, tag, peers, ahead, [](const Event& event) { open_call.show_pending(event); });
}

}  // namespace

void on_one_sided(Call& call) {
    if (!call.run() || call.integer(Arg::dest) == call.abi.proc_null) return;
    Communicator* const communicator = find_window(call.handle(Arg::window));
    if (communicator == nullptr) return;
    Event event = communicator->event(call.function().role == Role::put ? Kind::put : Kind::get);
    event.peer = latest_target = communicator->peers().world_rank(call.integer(Arg::dest));
    event.serial = Serial::next();
    event.bytes = call.abi.bytes(call.has(Arg::count) ? call.count(Arg::count) : 1, call.handle(Arg::type));
    post(call, *communicator, event);
}

void on_access(Call& call) {
    Communicator* const communicator = find_window(call.handle(Arg::window));
    if (communicator == nullptr) return void(call.run());
    Event event = communicator->event(Kind::access);
    event.peer = call.has(Arg::dest) ? communicator->peers().world_rank(call.integer(Arg::dest)) : latest_target;
    open_call.show_pending(event);
    if (call.run()) record(call, *communicator, event);
}

/// MPI lets an origin wait for its targets' MPI_Win_post either in MPI_Win_start or as late as MPI_Win_complete, so
/// both record an await of the same signal.
void on_epoch(Call& call) {
    using format::mpi::complete_signal;
    using format::mpi::post_signal;
    Communicator* const communicator = find_window(call.handle(Arg::window));
    Epochs* const epochs = communicator != nullptr ? epochs_of(call.handle(Arg::window)) : nullptr;
    if (epochs == nullptr) return void(call.run());
    const Role role = call.function().role;
    if (role == Role::complete_epoch) show_awaited(*communicator, post_signal, epochs->targets, 0);
    if (role == Role::await_epoch) show_awaited(*communicator, complete_signal, epochs->origins, 1);
    if (!call.run()) return;
    if (call.found_nothing()) return open_call.found_nothing();

    if (role == Role::expose) {
        epochs->origins.read_group(call.abi, call.handle(Arg::group));
        send_signals(call, *communicator, post_signal, epochs->origins);
    } else if (role == Role::start_epoch) {
        epochs->targets.read_group(call.abi, call.handle(Arg::group));
        await_signals(call, *communicator, post_signal, epochs->targets, 1);
    } else if (role == Role::complete_epoch) {
        await_signals(call, *communicator, post_signal, epochs->targets, 0);
        send_signals(call, *communicator, complete_signal, epochs->targets);
    } else {
        await_signals(call, *communicator, complete_signal, epochs->origins, 1);
    }
}

void forget_epochs(Handle window) {
    const TableLock lock;
    Epochs* const* entry = window_epochs.find(window);
    if (entry == nullptr) return;
    if (*entry != nullptr) (*entry)->~Epochs();
    std::free(*entry);
    window_epochs.erase(window, entry);
}

}  // namespace mpisample::agent::mpi
