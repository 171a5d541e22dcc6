#pragma once

// Encodes and decodes the two kinds of chunk that hold samples. A timeline chunk has each sample with its time. A
// counts chunk has the sums of the same samples over an *epoch*, a series of consecutive timeline chunks, for readers
// that need no times. Both are stored by columns, which compress far better than rows.

#include "format/chunk.hpp"
#include "format/reader.hpp"

namespace mpisample::format {

/// The contexts of one chunk's samples, by number. Number 0 is the empty context.
class Contexts {
public:
    /// A context that equals the previous one gets the same number.
    std::uint32_t add(Context context);
    Context operator[](std::uint32_t number) const;

    std::size_t field_count() const { return fields_.size(); }
    void clear();

private:
    std::vector<ContextField> fields_;
    std::vector<std::size_t> ends_{0};
};

/// Times are rounded to `tick_ns`. Both reorder their input.
void encode_timeline(std::vector<Sample>& samples, const Contexts& contexts, std::int64_t tick_ns, std::uint32_t epoch,
                     ChunkEncoder& encoder, Buffer& out);
void encode_counts(std::vector<Count>& counts, std::uint32_t epoch, ChunkEncoder& encoder, Buffer& out);

/// False if the content makes no sense. Ids are not checked.
bool decode_timeline(base::Bytes content, std::vector<Sample>& samples, Contexts& contexts);
bool decode_counts(base::Bytes content, std::vector<Count>& counts);

}  // namespace mpisample::format
