#pragma once

#include "agent/mpi/journal.hpp"

namespace mpisample::agent_mpi {

/// Records an operation that a call has carried out or posted, and follows its request if it has one. A receive comes
/// as Kind::receive_posted.
void post(const Call& call, Communicator& communicator, Event event);

/// The receive or probe that `posted` has turned into. `damaged` is for one that failed, but took its message.
Event arrival(const Communicator& communicator, Event posted, const Status& status, bool damaged);

}  // namespace mpisample::agent_mpi
