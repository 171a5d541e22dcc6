#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "symbols/module_files.hpp"

namespace mpisample::symbols {

struct SourceFrame {
    std::string name;
    std::string file;
    std::uint32_t line = 0;
    Origin origin;
};

/// What DWARF says about one address.
struct SourceChain {
    /// Empty, or the function followed by the calls inlined into it. The first may lack a name.
    std::vector<SourceFrame> frames;

    std::uint64_t function_start = 0;
};

/// One chain for each of the sorted addresses. Only the units that hold them are read. Throws base::Error.
std::vector<SourceChain> read_debug_info(ModuleFiles& files, const Options& options, bool with_origins,
                                         std::span<const std::uint64_t> sorted_addresses);

}  // namespace mpisample::symbols
