#pragma once

#include <span>

#include "symbols/function.hpp"
#include "symbols/module_files.hpp"

namespace mpisample::symbols {

/// Gives file-local functions their Origin, as far as the symbol table tells it.
void find_origins(const ModuleFiles& files, std::span<Function> functions);

}  // namespace mpisample::symbols
