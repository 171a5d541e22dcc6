#pragma once

#include <span>
#include <string>

#include "elf/image.hpp"

namespace mpisample::symbols {

/// Compilers and linkers fold identical functions into one, and leave all their symbols on it. Of the symbols at the
/// address of `shown`, this names those that are no mere other spelling of it: `b`, `b and 2 more`, or nothing.
/// `has_versions` is for a library that defines symbol versions.
std::string name_folded_functions(const elf::Symbol& shown, std::span<const elf::Symbol> at_same_address,
                                  bool has_versions);

}  // namespace mpisample::symbols
