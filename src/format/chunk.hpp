#pragma once

// A chunk is a small header and one zstd frame, each with a checksum.

#include <initializer_list>
#include <memory>
#include <optional>

#include "format/fields.hpp"

struct ZSTD_CCtx_s;

namespace mpisample::format {

constexpr std::array<std::uint8_t, 2> chunk_marker = {0xc5, 0x9a};
constexpr std::size_t chunk_header_size = 20;

struct ChunkHeader {
    ChunkKind kind{};
    std::uint32_t tag = 0;  ///< For samples, the number of their epoch. For extension records, their kind.
    std::uint32_t size = 0;
    std::uint32_t checksum = 0;
};

std::uint32_t checksum_of(base::Bytes bytes);

/// Empty unless the bytes start with a chunk header whose marker, size and checksum are valid.
std::optional<ChunkHeader> parse_chunk_header(base::Bytes bytes);

/// False unless `stored` is one frame of at most `most` bytes.
bool decompress(base::Bytes stored, std::size_t most, Buffer& content);

class ChunkEncoder {
public:
    ChunkEncoder();

    /// Appends one chunk, whose content is the concatenation of `parts`. Each part starts a new zstd block, so that
    /// columns with different statistics do not share entropy tables.
    void encode(ChunkKind kind, std::uint32_t tag, std::initializer_list<base::Bytes> parts, Buffer& out);

private:
    void compress(int level, std::initializer_list<base::Bytes> parts, std::size_t total, Buffer& out);

    std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> context_;
};

}  // namespace mpisample::format
