#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "elf/image.hpp"

namespace mpisample::symbols {

bool is_compressed(const elf::Section& section);

/// The size that a compressed section claims for its contents. Throws base::Error if that cannot be true.
std::uint64_t decompressed_size(const elf::Section& section);

/// Fills `contents`, of decompressed_size, from a zlib or zstd section. False if the section is damaged.
bool decompress(const elf::Section& section, std::span<std::uint8_t> contents);

/// The contents of an xz stream, or nothing.
std::vector<std::uint8_t> decompress_xz(base::Bytes stream);

}  // namespace mpisample::symbols
