#pragma once

#include <span>
#include <vector>

#include "symbols/function.hpp"
#include "symbols/module_files.hpp"

namespace mpisample::symbols {

/// Gives file-local functions their Origin, as far as the symbol table tells it. Returns the addresses of
/// other functions that have the name of one of them.
std::vector<std::uint64_t> find_origins(const ModuleFiles& files, std::span<Function> functions);

}  // namespace mpisample::symbols
