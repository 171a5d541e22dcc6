#pragma once

// Keeps in the thread's slot whom its MPI call waits for, where a sample finds it. It reads no clock and records
// nothing, so it runs in every run.

#include "agent/mpi/call.hpp"

namespace mpisample::agent_mpi {

/// Call it from a constructor. False if the user has turned partners off, or nothing is being recorded.
bool start_partners();

/// Around Call::run(). The first asks MPI nothing, since the arguments may be wrong.
void note_partners(const Call& call);
void end_partners(const Call& call);

}  // namespace mpisample::agent_mpi
