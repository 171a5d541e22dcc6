#pragma once

namespace mpisample::agent::patching {

/// Patches the modules that were loaded since the last call, and forgets those that are gone. Needs an Excursion.
///
/// dlopen is not interposed, because it searches by its caller's RUNPATH. The agent patches the empty function that
/// the loader calls for debuggers instead, and so meets each library before its constructors run.
void patch_new_modules();

}  // namespace mpisample::agent::patching
