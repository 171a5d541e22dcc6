#include "elf/compressed.hpp"

#include <libdeflate.h>
#include <zstd.h>

#include <memory>

#include "base/byte_reader.hpp"
#include "base/error.hpp"

namespace mpisample::elf {
namespace {

constexpr std::uint32_t zstd_compression = 2;  // ELFCOMPRESS_ZSTD, which older <elf.h> lack.

/// A compression ratio beyond what deflate can reach, and far beyond that of real debug information. The limit keeps a
/// damaged size from exhausting memory.
constexpr std::uint64_t highest_ratio = 1100;

struct CompressedStream {
    std::uint32_t method = ELFCOMPRESS_ZLIB;
    std::uint64_t size = 0;
    base::Bytes bytes;
};

CompressedStream stream_of(const Section& section) {
    CompressedStream stream;
    base::ByteReader reader(section.bytes);
    if (section.name.starts_with(".zdebug_")) {
        reader.take(4);  // "ZLIB", then the size in big-endian order.
        stream.size = __builtin_bswap64(reader.read<std::uint64_t>());
    } else {
        const auto header = reader.read<Elf64_Chdr>();
        stream.method = header.ch_type;
        stream.size = header.ch_size;
    }
    stream.bytes = reader.take(reader.remaining());
    return stream;
}

/// libc's debug file is inflated for nearly every run, and libdeflate does that in well under half of zlib's time.
bool inflate_exactly(base::Bytes stream, std::span<std::uint8_t> contents) {
    const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    return state && libdeflate_zlib_decompress(state.get(), stream.data(), stream.size(), contents.data(),
                                               contents.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

bool is_compressed(const Section& section) {
    return !section.bytes.empty() &&
           ((section.header.sh_flags & SHF_COMPRESSED) != 0 || section.name.starts_with(".zdebug_"));
}

std::uint64_t decompressed_size(const Section& section) {
    const CompressedStream stream = stream_of(section);
    if (stream.size / highest_ratio > stream.bytes.size()) throw base::Error("a compressed section is damaged");
    return stream.size;
}

bool decompress(const Section& section, std::span<std::uint8_t> contents) {
    const CompressedStream stream = stream_of(section);
    if (stream.method == zstd_compression)
        return ZSTD_decompress(contents.data(), contents.size(), stream.bytes.data(), stream.bytes.size()) ==
               contents.size();
    return stream.method == ELFCOMPRESS_ZLIB && inflate_exactly(stream.bytes, contents);
}

}  // namespace mpisample::elf
