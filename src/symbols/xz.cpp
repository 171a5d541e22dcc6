#include "symbols/xz.hpp"

#include <lzma.h>

namespace mpisample::symbols {

std::vector<std::uint8_t> decompress_xz(base::Bytes stream) {
    constexpr std::size_t highest_ratio = 512;  // It keeps a damaged stream from filling memory.
    for (std::size_t ratio = 8; ratio <= highest_ratio; ratio *= 4) {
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
