#pragma once

// What the rest of the agent calls of its MPI part.

#include <cstdint>

#include "agent/loader/loaded_library.hpp"

namespace mpisample::agent_mpi {

/// Call it once, before on_new_library().
void read_settings();

/// Redirects the MPI functions of a library that has just been loaded, if it has any.
void on_new_library(const agent::LoadedLibrary& library);

/// The thread is about to resume at this stack pointer: ends its MPI call if that is being left, as when an error
/// handler calls longjmp.
void end_call_below(std::uintptr_t stack_pointer);

}  // namespace mpisample::agent_mpi
