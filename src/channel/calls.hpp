#pragma once

// The parts of the channel that tracing uses: one Control, and ThreadCalls for each slot. Only the pages that are
// touched exist. They outlive the program, so the wrapper can read the last state of a killed thread.

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "arch/cpu.hpp"
#include "base/stack.hpp"
#include "channel/mpi_counts.hpp"
#include "channel/progress.hpp"
#include "channel/variable.hpp"

namespace mpisample::tracer::shared {

constexpr std::uint32_t max_depth = 16383;
constexpr std::uint32_t max_nodes = 1U << 17;
constexpr std::uint32_t ring_cells = 1U << 17;
constexpr std::size_t max_name_length = 255;

/// A function that has a name and no address is known by the place of that name. Place 0 stands for all names that
/// did not fit.
constexpr std::uint64_t named_function(std::uint32_t place) {
    return 0xffff'ffff'0000'0000 | place;
}
constexpr bool is_named(std::uint64_t function) {
    return function >= named_function(0);
}

/// At each place in `text`: a format::FunctionKind, a length, and that many bytes.
struct Names {
    std::atomic<std::uint32_t> used;
    std::atomic<std::uint32_t> places[1U << 13];
    std::uint8_t text[1U << 18];
};

enum class Phase : std::uint32_t { recording, outside_window, closed };

/// What the wrapper decides for the timelines, in ticks.
struct Limits {
    std::uint64_t min_duration;
    std::uint64_t longest_folded_call;
    std::uint64_t longest_folded_gap;
    std::uint32_t depth;
};

struct alignas(arch::largest_page_size) Control {
    Limits limits;
    bool ticks_are_cycles;  ///< Else they are nanoseconds of CLOCK_MONOTONIC.
    std::uint64_t ticks_per_ms;
    Watched<Phase> phase;

    alignas(64) std::atomic<std::uint64_t> calls_without_slot;
    std::atomic<std::uint64_t> unmatched_region_ends;
    std::atomic<std::uint64_t> regions_without_token;
    std::atomic<std::uint32_t> caveats;  ///< Bits of Caveat.

    char mpi_library[128];  ///< The start of what MPI_Get_library_version gives.
    Variable variables[Variable::most];

    /// Globs in lower case, each after a `+` or `-` and before a NUL. The last that matches decides.
    char mpi_rules[1U << 15];
    Names names;

    /// A token is an index plus one. An entry is 0, or has the outer token in its upper half and the place of its name,
    /// plus one, in the lower.
    std::atomic<std::uint64_t> regions[1U << 14];
};

/// A node of a thread's call tree. Node 0 is the root.
struct Node {
    /// The parent of the nodes that stand for a function under any callers, once the tree is nearly full.
    static constexpr std::uint32_t unknown_parent = ~0U;

    std::uint64_t function;
    std::uintptr_t return_address;
    std::uint32_t parent;
    std::uint32_t next_in_bucket;
    Watched<std::uint64_t> calls, total_ticks, self_ticks;
    std::uint64_t last_start;
    std::uint64_t folded_at;  ///< A guess at the position of its cell.
    base::PackedFrame site;
};

/// A call that has not returned. Frame 0 stands for the thread itself.
struct Frame {
    std::uint64_t token;
    Watched<std::uint64_t> start, callee_ticks;
    std::uint64_t first_cell;

    // How its callees are being folded.
    std::uint64_t last_callee_end;
    std::uint64_t repeats_since;
    std::uint64_t fold_begin, fold_end, fold_last_start;
    std::uint32_t repeats;

    Watched<std::uint32_t> node;
    bool has_payload, is_region, is_ended_region;
};

/// A piece of a timeline. A call's cell follows those of its callees, and its payloads.
struct Cell {
    enum Flag : std::uint16_t { payload = 1, has_payload = 2, hidden = 4, unfinished = 8 };
    static constexpr std::size_t payload_offset = 8;

    std::uint16_t flags;
    std::uint16_t depth;  ///< The index of its Frame.
    std::uint32_t node;   ///< For a payload, the number of bytes. They run on through the following cells.
    std::uint64_t count, start, end, busy;
};

constexpr std::uint64_t cells_for_payload(std::uint64_t bytes) {
    return (Cell::payload_offset + bytes + sizeof(Cell) - 1) / sizeof(Cell);
}
constexpr std::size_t max_payload = 4096;

/// Counts the calls that cannot be timed. Safe to update in a signal handler that interrupted an update.
struct UntimedCalls {
    std::atomic<std::uint64_t> function, calls;
};

struct alignas(arch::largest_page_size) ThreadCalls {
    Watched<std::uint32_t> depth, last_node;

    /// Positions count cells for ever. Those between `published` and `written` may still be folded.
    Watched<std::uint64_t> written;
    Watched<std::uint64_t> filtered, dropped, first_drop;
    std::atomic<std::uint64_t> uncounted;
    alignas(64) Watched<std::uint64_t> published;
    alignas(64) Watched<std::uint64_t> consumed;

    alignas(64) Standing standing;
    alignas(64) MpiCounts mpi_counts;

    std::atomic<bool> has_untimed;
    UntimedCalls untimed[1U << 10];
    Frame frames[max_depth + 1];
    std::uint32_t buckets[1U << 14];
    Node nodes[max_nodes];
    Cell cells[ring_cells + cells_for_payload(max_payload)];  ///< A payload runs past the end instead of wrapping.

    Cell& cell(std::uint64_t position) { return cells[position % ring_cells]; }
};

}  // namespace mpisample::tracer::shared
