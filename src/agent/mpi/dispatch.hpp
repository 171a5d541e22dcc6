#pragma once

#include "agent/mpi/stubs.hpp"

namespace mpisample::agent_mpi {

/// The thread is about to resume at this stack pointer: ends its MPI call if that is being left.
void end_call_below(Word stack_pointer);

}  // namespace mpisample::agent_mpi
