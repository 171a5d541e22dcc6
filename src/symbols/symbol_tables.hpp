#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "symbols/function.hpp"
#include "symbols/module_files.hpp"

namespace mpisample::symbols {

/// The function for each of the sorted addresses, from .symtab, .dynsym and .gnu_debugdata. A symbol names only the
/// bytes that it covers. An address without a symbol gets its function's bounds from .eh_frame.
std::vector<Function> find_functions(const ModuleFiles& files, std::span<const std::uint64_t> sorted_addresses);

}  // namespace mpisample::symbols
