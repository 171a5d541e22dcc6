#pragma once

// Reads the performance variables of MPI_T that the user has asked for. Only the thread that has started MPI does, and
// only within its own MPI calls, since the library may allow no other.

#include "agent/mpi/abi.hpp"

namespace mpisample::agent_mpi {

/// After MPI has started, and before it ends.
void open_variables(const Abi& abi);
void close_variables();

inline constinit thread_local bool reads_variables = false;
void read_variables();

}  // namespace mpisample::agent_mpi
