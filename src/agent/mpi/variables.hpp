#pragma once

// Reads the MPI_T performance variables that the user has asked for. Only the thread that initialised MPI reads them,
// and only during its own MPI calls, since the library's thread level may allow nothing else.

#include "agent/mpi/abi.hpp"

namespace mpisample::agent::mpi {

/// Call these after MPI_Init and before MPI_Finalize.
void open_variables(const Abi& abi);
void close_variables();

inline constinit thread_local bool reads_variables = false;
void read_variables();

}  // namespace mpisample::agent::mpi
