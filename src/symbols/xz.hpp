#pragma once

#include <cstdint>
#include <vector>

#include "base/file.hpp"

namespace mpisample::symbols {

/// The contents of an xz stream, or nothing.
std::vector<std::uint8_t> decompress_xz(base::Bytes stream);

}  // namespace mpisample::symbols
