#include "symbols/decompress.hpp"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include <memory>

#include "base/byte_reader.hpp"
#include "base/error.hpp"

namespace mpisample::symbols {
namespace {

constexpr std::uint32_t zstd_compression = 2;  // ELFCOMPRESS_ZSTD, which older <elf.h> lack.

/// More than deflate can reach, and far more than debug information does. It keeps a damaged size from filling memory.
constexpr std::uint64_t highest_ratio = 1100;

struct CompressedStream {
    std::uint32_t method = ELFCOMPRESS_ZLIB;
    std::uint64_t size = 0;
    base::Bytes bytes;
};

CompressedStream stream_of(const elf::Section& section) {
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

bool is_compressed(const elf::Section& section) {
    return !section.bytes.empty() &&
           ((section.header.sh_flags & SHF_COMPRESSED) != 0 || section.name.starts_with(".zdebug_"));
}

std::uint64_t decompressed_size(const elf::Section& section) {
    const CompressedStream stream = stream_of(section);
    if (stream.size / highest_ratio > stream.bytes.size()) throw base::Error("a compressed section is damaged");
    return stream.size;
}

bool decompress(const elf::Section& section, std::span<std::uint8_t> contents) {
    const CompressedStream stream = stream_of(section);
    if (stream.method == zstd_compression)
        return ZSTD_decompress(contents.data(), contents.size(), stream.bytes.data(), stream.bytes.size()) ==
               contents.size();
    return stream.method == ELFCOMPRESS_ZLIB && inflate_exactly(stream.bytes, contents);
}

std::vector<std::uint8_t> decompress_xz(base::Bytes stream) {
    for (std::size_t ratio = 8; ratio < highest_ratio; ratio *= 4) {
        std::vector<std::uint8_t> contents(stream.size() * ratio);
        std::uint64_t memory_limit = std::uint64_t{256} << 20;
        std::size_t read = 0;
        std::size_t written = 0;
        const lzma_ret status = lzma_stream_buffer_decode(&memory_limit, 0, nullptr, stream.data(), &read,
                                                          stream.size(), contents.data(), &written, contents.size());
        contents.resize(written);
        if (status == LZMA_OK) return contents;
        if (status != LZMA_BUF_ERROR) break;
    }
    return {};
}

}  // namespace mpisample::symbols
