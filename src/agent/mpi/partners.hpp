#pragma once

// Keeps in the thread's slot whom its MPI call waits for, where a sample finds it. It reads no clock and records
// nothing, so it runs in every run.

#include "agent/mpi/call.hpp"

namespace mpisample::agent_mpi {

/// Around Call::run(). The first asks MPI nothing, since the arguments may be wrong.
void note_partners(const Call& call);
void end_partners(const Call& call);

}  // namespace mpisample::agent_mpi
