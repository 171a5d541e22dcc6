#pragma once

#include <cstdint>
#include <span>

#include "elf/image.hpp"

namespace mpisample::elf {

bool is_compressed(const Section& section);

/// The uncompressed size that a section's header states. Throws base::Error if it is impossibly large.
std::uint64_t decompressed_size(const Section& section);

/// Decompresses a zlib or zstd section into `contents`, which must have decompressed_size(). False if it is damaged.
bool decompress(const Section& section, std::span<std::uint8_t> contents);

}  // namespace mpisample::elf
