#pragma once

// The content of timeline and counts chunks, in both directions. Both store like values side by side, in columns,
// which compress far better than rows.

#include "format/chunk.hpp"
#include "format/reader.hpp"

namespace mpisample::format {

/// Those of one chunk's samples, by number. 0 is the empty one.
class Contexts {
public:
    /// The same as the last gets the same number.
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
