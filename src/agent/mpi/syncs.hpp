#pragma once

// Numbers all collective calls in one sequence per communicator: those that move data, and those that only synchronise.

#include "agent/mpi/requests.hpp"
#include "agent/mpi/shared_state.hpp"

namespace mpisample::agent::mpi {

/// Gives a collective its sequence number. Where the communicator is known, do that before passing the call on, since
/// it may never return.
inline Event begin_collective(Communicator& communicator, Event event) {
    event.members = static_cast<std::uint32_t>(communicator.local.size() + communicator.remote.size());
    event.number = communicator.collectives.add(1);
    open_call.note_number(event.number, communicator.collectives.last_use);
    open_call.show_pending(event);
    return event;
}

/// Records a call that is collective but moves no data between ranks, such as MPI_Comm_dup or MPI_Win_fence.
class Sync {
public:
    /// Construct it before Call::run(). `communicator` is null if it is not known yet.
    Sync(const Call& call, Communicator* communicator) {
        if (communicator != nullptr && call.is_outermost()) begin(*communicator);
    }

    /// After a run() that succeeded.
    void finish(const Call& call, Communicator* communicator) {
        if (communicator == nullptr || !call.is_outermost()) return;
        if (event_.number == 0) begin(*communicator);
        event_.serial = Serial::next();
        post(call, *communicator, event_);
    }

private:
    void begin(Communicator& communicator) {
        Event event = communicator.event(Kind::sync);
        event.collective = Collective::other;
        event_ = begin_collective(communicator, event);
    }

    Event event_;
};

}  // namespace mpisample::agent::mpi
