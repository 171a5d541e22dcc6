#pragma once

#include <cstddef>
#include <optional>

#include "elf/references.hpp"

namespace mpisample::elf {

/// Where the address that the `lea` at this offset takes is stored, as in `module.progress = function`. It follows only
/// the few forms of `lea` and `mov` that such an assignment compiles to, and gives up at any other instruction.
std::optional<Destination> destination_of(const Section& code, std::size_t lea_offset);

}  // namespace mpisample::elf
