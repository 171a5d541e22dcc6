#pragma once

// The constants of docs/format.md. Existing files depend on them, so add new values but never change one.

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/stack.hpp"

namespace mpisample::format {

constexpr std::array<std::uint8_t, 8> file_magic = {0x89, 'M', 'P', 'S', '\r', '\n', 0x1a, '\n'};
constexpr std::uint32_t file_version = 3;
constexpr std::size_t preamble_size = file_magic.size() + sizeof file_version;

enum class ChunkKind : std::uint16_t {
    header = 1,
    definitions = 2,
    timeline = 3,
    counts = 4,
    extension = 5,
    ending = 6
};

enum class RecordKind : std::uint8_t {
    module = 1,
    thread = 2,
    thread_end = 3,
    stacks = 4,
    region = 5,
    note = 6,
    progress = 7,
    metric = 8,
    metric_value = 9,
    rate = 10,
    delivery_delay = 11,
};

namespace limit {

constexpr std::size_t chunk_content = 32 << 20;
constexpr std::size_t stored_chunk = 33 << 20;
constexpr std::size_t header_content = 1 << 20;
constexpr std::uint64_t all_definitions = 1 << 30;
constexpr std::size_t text = 1 << 16;
constexpr std::size_t chunk_entries = 1 << 20;
constexpr std::uint32_t modules = 1 << 20;
constexpr std::uint32_t threads = 1 << 24;
constexpr std::uint32_t stacks = 1 << 26;
constexpr std::uint32_t regions = 1 << 20;
constexpr std::uint32_t metrics = 1 << 16;
constexpr std::size_t context_fields = 1 << 10;
constexpr std::uint32_t notes = 1000;
constexpr std::uint32_t rates = 1000;
constexpr std::uint32_t depth = 2 * base::max_stack_depth;  // Kernel frames come on top of the user's.
constexpr std::uint64_t weight = std::uint64_t{1} << 56;

// Small enough that a start, a time and a duration can be added without overflow.
constexpr std::int64_t time_ns = std::int64_t{1} << 60;
constexpr std::int64_t start_unix_ns = std::int64_t{1} << 62;

}  // namespace limit
}  // namespace mpisample::format
