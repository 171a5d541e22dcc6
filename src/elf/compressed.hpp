#pragma once

#include <cstdint>
#include <span>

#include "elf/image.hpp"

namespace mpisample::elf {

bool is_compressed(const Section& section);

/// The size that a compressed section claims for its contents. Throws base::Error if that cannot be true.
std::uint64_t decompressed_size(const Section& section);

/// Fills `contents`, of decompressed_size, from a zlib or zstd section. False if the section is damaged.
bool decompress(const Section& section, std::span<std::uint8_t> contents);

}  // namespace mpisample::elf
