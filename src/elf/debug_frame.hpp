#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "elf/image.hpp"

namespace mpisample::elf {

/// The uncompressed .debug_frame of the binary that was loaded from `path`: its own, or that of its debug file on this
/// machine. Empty if there is no valid one.
std::vector<std::uint8_t> read_debug_frame(const Image& binary, const std::string& path);

}  // namespace mpisample::elf
