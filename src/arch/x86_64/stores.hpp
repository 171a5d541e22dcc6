#pragma once

#include <cstddef>
#include <optional>

#include "arch/machine.hpp"

namespace mpisample::arch::x86_64 {

/// Where the address that the `lea` at this offset takes is stored, as in `module.progress = function`. It follows only
/// the few forms of `lea` and `mov` that such an assignment compiles to, and gives up at any other instruction.
std::optional<Destination> destination_of(Code code, std::size_t lea_offset);

}  // namespace mpisample::arch::x86_64
