#pragma once

#include "agent/mpi/call.hpp"
#include "agent/mpi/communicators.hpp"
#include "agent/mpi/open_call.hpp"

namespace mpisample::agent_mpi {

using format::mpi::Kind;
namespace flag = format::mpi::flag;

/// Adds an event to the call's timeline entry, if it has one, after whatever a reader of the trace needs to understand
/// it. Do not hold the TableLock.
void record(const Call& call, Communicator& communicator, const Event& event);

/// Counts a send or a receive that the trace will lack, so that the later ones still find their partners.
void count_unrecorded(Event event);

}  // namespace mpisample::agent_mpi
