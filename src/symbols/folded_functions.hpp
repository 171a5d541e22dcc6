#pragma once

#include <span>
#include <string>

#include "elf/image.hpp"

namespace mpisample::symbols {

/// Identical code folding merges different functions into one, and leaves all their symbols at its address. Gives the
/// other functions at the address of `shown`, without its mere aliases: `b`, `b and 2 more`, or an empty text.
/// `has_versions` says that the library defines symbol versions.
std::string name_folded_functions(const elf::Symbol& shown, std::span<const elf::Symbol> at_same_address,
                                  bool has_versions);

}  // namespace mpisample::symbols
