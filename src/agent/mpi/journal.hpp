#pragma once

#include "agent/mpi/call.hpp"
#include "agent/mpi/communicators.hpp"
#include "agent/mpi/open_call.hpp"

namespace mpisample::agent::mpi {

using format::mpi::Kind;
namespace flag = format::mpi::flag;

/// Counts an event of the current call. If the call goes into the timeline, the event is added to its entry, after
/// anything that a reader needs first, such as the communicator's members. Do not hold the TableLock.
void record(const Call& call, Communicator& communicator, const Event& event);

/// Counts a send or receive that is left out of the trace, so that a reader can still match the later ones.
void count_unrecorded(Event event);

}  // namespace mpisample::agent::mpi
