#pragma once

#include <cstdint>

#include "agent/patching/caller_code.hpp"

namespace mpisample::agent::patching {

/// Patches the modules that were loaded since the last call, and forgets those that are gone. Needs AgentWork.
///
/// dlopen is not interposed, because it searches by its caller's RUNPATH. The agent patches the empty function that
/// the loader calls for debuggers instead, and so meets each library before its constructors run.
void patch_new_modules();

/// Takes no lock, calls nothing, and leaves the vector registers alone.
Caller caller_at(std::uintptr_t return_address);

}  // namespace mpisample::agent::patching
