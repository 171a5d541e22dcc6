#pragma once

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/hash.hpp"

namespace mpisample::channel {

/// Lets the wrapper check that the file at a path is still the one that an agent found loaded, with or without a
/// build id. `bytes_of` gives a segment's bytes, from memory or from the file.
template <typename BytesOf>
std::uint64_t fingerprint(std::span<const Elf64_Phdr> headers, BytesOf bytes_of) {
    constexpr std::size_t most_bytes = 2048;
    std::uint64_t hash = base::stable_hash(headers.data(), headers.size_bytes());
    for (const Elf64_Phdr& header : headers) {
        if (header.p_type != PT_NOTE && header.p_type != PT_GNU_EH_FRAME) continue;
        const std::span<const std::uint8_t> bytes = bytes_of(header);
        hash = base::stable_hash(bytes.data(), std::min(bytes.size(), most_bytes), hash);
    }
    return hash;
}

}  // namespace mpisample::channel
