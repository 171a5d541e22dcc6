#pragma once

// The layout of the channel's one shared-memory file. A process maps the Channel when it starts, and each other part
// when it first needs it. `ulimit -f` may limit the file's size, so the most important parts come first.

#include <cstdint>

#include "channel/calls.hpp"
#include "channel/labels.hpp"
#include "channel/layout.hpp"
#include "channel/supplements.hpp"

namespace mpisample::channel {

static_assert(anonymous_module < Labels::first_module && Labels::first_module + Labels::capacity <= 1U << 16);

struct Part {
    std::uint64_t offset = 0, size = 0;

    constexpr std::uint64_t end() const { return offset + size; }
};

/// Rounded up, so that the next part begins on a page.
template <typename Value>
constexpr std::uint64_t part_size = (sizeof(Value) + alignof(Channel) - 1) / alignof(Channel) * alignof(Channel);

constexpr Part queue_part(std::uint32_t slot) {
    return {sizeof(Channel) + slot * part_size<QueueMemory>, part_size<QueueMemory>};
}

constexpr Part control_part(std::uint32_t slot_count) {
    return {queue_part(slot_count).offset, part_size<shared::Control>};
}

constexpr Part supplements_part(std::uint32_t slot_count) {
    return {control_part(slot_count).end(), part_size<Supplements>};
}

constexpr Part labels_part(std::uint32_t slot_count) {
    return {supplements_part(slot_count).end(), part_size<Labels>};
}

constexpr Part counters_part(std::uint32_t slot_count) {
    return {labels_part(slot_count).end(), part_size<shared::Counters>};
}

constexpr Part calls_part(std::uint32_t slot_count, std::uint32_t slot) {
    constexpr std::uint64_t size = part_size<shared::ThreadCalls>;
    return {counters_part(slot_count).end() + slot * size, size};
}

}  // namespace mpisample::channel
