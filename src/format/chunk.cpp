#include "format/chunk.hpp"

#include <libdeflate.h>
#include <zstd.h>

#include <bit>
#include <cstring>
#include <new>

#include "base/error.hpp"

namespace mpisample::format {
namespace {

struct StoredHeader {
    std::array<std::uint8_t, 2> marker;
    ChunkKind kind;
    std::uint32_t tag;
    std::uint32_t size;
    std::uint32_t frame_checksum;
    std::uint32_t header_checksum;
};
static_assert(sizeof(StoredHeader) == chunk_header_size && std::endian::native == std::endian::little);

std::uint32_t own_checksum(const StoredHeader& header) {
    return checksum_of({reinterpret_cast<const std::uint8_t*>(&header), offsetof(StoredHeader, header_checksum)});
}

std::size_t require_zstd(std::size_t result) {
    if (ZSTD_isError(result)) throw base::Error(std::string("cannot compress: ") + ZSTD_getErrorName(result));
    return result;
}

/// Every reader decodes all definitions. In a small chunk, building a Huffman table costs each reader more than the few
/// hundred saved bytes are worth, and zstd's negative levels use no such table.
int level_for(ChunkKind kind, std::size_t size) {
    return kind == ChunkKind::definitions && size < 2048 ? -1 : 1;
}

}  // namespace

std::uint32_t checksum_of(base::Bytes bytes) {
    return libdeflate_crc32(0, bytes.data(), bytes.size());
}

std::optional<ChunkHeader> parse_chunk_header(base::Bytes bytes) {
    const auto header = base::ByteReader(bytes).read<StoredHeader>();
    if (header.marker != chunk_marker || header.size > limit::stored_chunk) return std::nullopt;
    if (header.header_checksum != own_checksum(header)) return std::nullopt;
    return ChunkHeader{header.kind, header.tag, header.size, header.frame_checksum};
}

bool decompress(base::Bytes stored, std::size_t most, Buffer& content) {
    thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                       ZSTD_freeDCtx);
    if (!context) throw std::bad_alloc();
    const auto size = ZSTD_getFrameContentSize(stored.data(), stored.size());  // Huge if it is bad or unknown.
    if (size > most) return false;
    content.resize(size);
    return ZSTD_decompressDCtx(context.get(), content.data(), size, stored.data(), stored.size()) == size;
}

ChunkEncoder::ChunkEncoder() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
    if (!context_) throw std::bad_alloc();
    // Every rank's wrapper holds a compression context, so keep its memory small.
    require_zstd(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, 16));
    require_zstd(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_hashLog, 12));
}

void ChunkEncoder::encode(ChunkKind kind, std::uint32_t tag, std::initializer_list<base::Bytes> parts, Buffer& out) {
    std::size_t total = 0;
    for (const base::Bytes part : parts) total += part.size();

    const std::size_t start = out.size();
    out.resize(start + chunk_header_size);
    compress(level_for(kind, total), parts, total, out);

    const base::Bytes frame = base::Bytes(out).subspan(start + chunk_header_size);
    StoredHeader header{chunk_marker, kind, tag, static_cast<std::uint32_t>(frame.size()), checksum_of(frame), 0};
    header.header_checksum = own_checksum(header);
    std::memcpy(out.data() + start, &header, sizeof header);
}

void ChunkEncoder::compress(int level, std::initializer_list<base::Bytes> parts, std::size_t total, Buffer& out) {
    require_zstd(ZSTD_CCtx_reset(context_.get(), ZSTD_reset_session_only));
    require_zstd(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level));
    require_zstd(ZSTD_CCtx_setPledgedSrcSize(context_.get(), total));
    for (const base::Bytes& part : parts) {
        const ZSTD_EndDirective end = &part == parts.end() - 1 ? ZSTD_e_end : ZSTD_e_flush;
        ZSTD_inBuffer input{part.data(), part.size(), 0};
        for (std::size_t left = 1; left != 0;) {
            const std::size_t used = out.size();
            out.resize(used + ZSTD_compressBound(part.size()));
            ZSTD_outBuffer output{out.data(), out.size(), used};
            left = require_zstd(ZSTD_compressStream2(context_.get(), &output, &input, end));
            out.resize(output.pos);
        }
    }
}

}  // namespace mpisample::format
