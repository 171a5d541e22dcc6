#pragma once

#include <cstddef>
#include <cstdint>

namespace mpisample::base {

/// FNV-1a, whose result is the same in every release and on every machine. To hash several pieces, pass each result as
/// the next seed.
inline std::uint64_t stable_hash(const void* data, std::size_t size, std::uint64_t seed = 0xcbf29ce484222325) {
    const auto* bytes = static_cast<const std::uint8_t*>(data);
    for (std::size_t i = 0; i < size; ++i) seed = (seed ^ bytes[i]) * 0x100000001b3;
    return seed;
}

}  // namespace mpisample::base
