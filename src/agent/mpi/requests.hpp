#pragma once

#include "agent/mpi/journal.hpp"

namespace mpisample::agent_mpi {

/// Records an operation that a call has carried out or posted, and follows its request if it has one. A receive comes
/// as Kind::receive_posted.
void post(const Call& call, Communicator& communicator, Event event);

/// The receive or probe that `posted` has turned into. `damaged` is for one that failed, but took its message.
Event arrival(const Communicator& communicator, Event posted, const Status& status, bool damaged);

/// The same for a receive that was counted when it was posted. One with a wildcard gets its number now.
Event counted_arrival(Communicator& communicator, const Event& posted, const Status& status, bool damaged);

/// For the call that ends a collective: says whom it has needed, if it was among neighbours.
void record_neighbors(const Call& call, Communicator& communicator, const Event& collective);

}  // namespace mpisample::agent_mpi
