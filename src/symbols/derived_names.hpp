#pragma once

#include <span>

#include "symbols/function.hpp"
#include "symbols/module_files.hpp"

namespace mpisample::symbols {

/// Names the functions that have bounds but no name from what a stripped file still says: the exported object that
/// points at one, the indirect function that it implements, or, as a guess, the `__func__` string that it uses.
void derive_names(const ModuleFiles& files, std::span<Function> functions);

}  // namespace mpisample::symbols
