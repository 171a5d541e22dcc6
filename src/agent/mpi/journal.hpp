#pragma once

#include "agent/mpi/call.hpp"
#include "agent/mpi/communicators.hpp"

namespace mpisample::agent_mpi {

using format::mpi::Event;
using format::mpi::Kind;
namespace flag = format::mpi::flag;

/// Adds an event to the call's timeline entry, after whatever a reader needs to understand it. If the call has no
/// entry, a message is only counted. Do not hold the TableLock.
void record(const Call& call, Communicator& communicator, const Event& event);

/// Counts a send or a receive that the trace will lack, so that the later ones still find their partners.
void count_unrecorded(Event event);

}  // namespace mpisample::agent_mpi
