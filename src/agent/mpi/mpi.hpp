#pragma once

// The interface of the agent's MPI code to the rest of the agent.

#include <cstdint>

#include "agent/loader/loaded_library.hpp"

namespace mpisample::agent::mpi {

/// Call it once, before on_new_library().
void read_settings();

/// Redirects the MPI functions of a library that has just been loaded, if it has any.
void on_new_library(const agent::LoadedLibrary& library);

/// Call it before the thread jumps to this stack pointer. It ends the current MPI call if the jump leaves it, as when
/// an error handler calls longjmp.
void end_call_below(std::uintptr_t stack_pointer);

}  // namespace mpisample::agent::mpi
