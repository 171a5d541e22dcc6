#pragma once

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/hash.hpp"

namespace mpisample::channel {

/// A hash by which the wrapper checks that the file at a path is still the one that an agent saw loaded. It also works
/// without a build id. `bytes_of` returns a segment's bytes: from memory in the agent, and from the file in the
/// wrapper.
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
