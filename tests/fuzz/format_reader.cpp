// Feeds the reader raw bytes, and also chunks with true checksums, which a fuzzer would never hit upon by itself.

#include <cstdlib>

#include "base/error.hpp"
#include "format/chunk.hpp"
#include "format/reader.hpp"
#include "format/writer.hpp"

namespace {

using namespace mpisample;
using namespace mpisample::format;

/// The reader promises that every id is defined, and that a stack leads to a root.
template <typename Entry>
void follow_ids(const Contents& contents, std::span<const Entry> entries) {
    for (const Entry& entry : entries) {
        if (entry.thread >= contents.threads.size() || entry.kind > SampleKind::lost) std::abort();
        if (entry.region != no_region && contents.regions.at(entry.region).parent >= entry.region) std::abort();
        for (StackId id = entry.stack; !contents.stacks.at(id).is_root(); id = contents.stacks[id].caller) {
            const StackNode& node = contents.stacks[id];
            if (!node.sound || node.caller >= id || node.module >= contents.modules.size()) std::abort();
        }
    }
}

void read_everything(base::Bytes bytes) {
    try {
        Reader reader(bytes);
        reader.read_counts([&](std::span<const Count> counts) { follow_ids(reader.contents(), counts); });
        reader.read_timeline([&](std::span<const Sample> samples) { follow_ids(reader.contents(), samples); });
        reader.read_extensions(std::array{0U, 1U}, [](std::uint32_t, base::Bytes payload) { checksum_of(payload); });
    } catch (const base::Error&) {
        // A refusal is a right answer.
    }
}

/// The input is a series of kind, tag, size and content. Kind 0 puts the content between chunks, as damage.
Buffer wrap_in_chunks(base::Bytes input) {
    static ChunkEncoder encoder;
    static const Buffer sound_start = Writer(Header{}).flush(0);
    Buffer file = sound_start;
    if (!input.empty() && input.front() == static_cast<std::uint8_t>(ChunkKind::header)) file.resize(preamble_size);
    for (base::ByteReader fields(input); fields.remaining() != 0;) {
        const auto [kind, tag, size] = fields.read<std::array<std::uint8_t, 3>>();
        const base::Bytes content = fields.take(std::min<std::size_t>(size, fields.remaining()));
        if (kind == 0) append(file, content);
        if (kind != 0) encoder.encode(static_cast<ChunkKind>(kind % 8), tag % 4, {content}, file);
    }
    return file;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    read_everything({data, size});
    read_everything(wrap_in_chunks({data, size}));
    return 0;
}
