#pragma once

// Finds what the dynamic linker would have bound without us.

#include "agent/mpi/stubs.hpp"

namespace mpisample::agent_mpi {

/// Whether this is one of our MPI entry points.
bool is_entry_point(const void* address);

/// The definition that the code at `user` would have been bound to, or null. A library that was loaded with
/// RTLD_LOCAL, as Python loads mpi4py, has its MPI in a scope of its own.
void* find_in_scope_of(Word user, const char* name);

/// The same, but failing that any loaded definition: after a tail call, the return address is not the user's.
/// The library that has it stays loaded from then on.
void* find_definition(const char* name, Word user);

/// Programs test weak references to learn whether there is an MPI, or whether it has a newer function. Ours would
/// satisfy them all, so this resets those that have no other definition.
void clear_unmet_weak_references();

}  // namespace mpisample::agent_mpi
