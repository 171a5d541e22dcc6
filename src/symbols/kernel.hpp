#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "symbols/function.hpp"

namespace mpisample::symbols {

/// The function for each address, from the symbols that the recorder saved on the module's node.
std::vector<Function> find_kernel_functions(const Options& options, const base::Module& module,
                                            std::span<const std::uint64_t> addresses);

}  // namespace mpisample::symbols
