#pragma once

// The collectives of all sorts: those that move data, and those that only make ranks meet.

#include "agent/mpi/requests.hpp"
#include "agent/mpi/shared_state.hpp"

namespace mpisample::agent_mpi {

/// Gives a collective its number. Call it before MPI where the communicator is known, since the call may hang.
inline Event begin_collective(Communicator& communicator, Event event) {
    event.members = static_cast<std::uint32_t>(communicator.local.size() + communicator.remote.size());
    event.number = communicator.collectives.add(1);
    open_call.note_number(event.number, communicator.collectives.last_use);
    open_call.show_pending(event);
    return event;
}

/// A call of all of a communicator's members that is no Kind::collective.
class Sync {
public:
    /// Before Call::run(), with the communicator if it is known.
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

}  // namespace mpisample::agent_mpi
