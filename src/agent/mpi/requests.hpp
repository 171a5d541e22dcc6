#pragma once

#include "agent/mpi/journal.hpp"

namespace mpisample::agent::mpi {

/// Records an operation that a call has carried out or posted, and tracks its request if it has one. Pass a receive as
/// Kind::receive_posted.
void post(const Call& call, Communicator& communicator, Event event);

/// The event for a posted receive or probe whose message has arrived, completed from the status. `damaged` means that
/// the receive failed but still consumed its message.
Event arrival(const Communicator& communicator, Event posted, const Status& status, bool damaged);

/// The same for a receive that was counted when it was posted. A wildcard receive gets its sequence number now.
Event counted_arrival(Communicator& communicator, const Event& posted, const Status& status, bool damaged);

/// In the call that completes a neighbourhood collective, records an await for each source. Does nothing for others.
void record_neighbors(const Call& call, Communicator& communicator, const Event& collective);

}  // namespace mpisample::agent::mpi
