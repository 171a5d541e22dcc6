#pragma once

// The parts of the channel that hold traced and counted calls: one Control for the rank, and one ThreadCalls for each
// thread slot. They are large, but only the pages that are touched take memory. They outlive the program, so the
// wrapper can read the last state of a thread that was killed.
//
// "Ticks" here are those of the trace clock (see ticks.hpp), not the kernel's timer ticks.

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "arch/cpu.hpp"
#include "base/stack.hpp"
#include "channel/mpi_counts.hpp"
#include "channel/progress.hpp"
#include "channel/variable.hpp"

namespace mpisample::channel::shared {

constexpr std::uint32_t max_depth = 16383;
constexpr std::uint32_t max_nodes = 1U << 17;
constexpr std::uint32_t ring_cells = 1U << 17;
constexpr std::size_t max_name_length = 255;

/// The id of a function that has a name but no address, such as a region or an MPI call. `place` is the offset of the
/// name in Names::text. Offset 0 stands for all names that did not fit.
constexpr std::uint64_t named_function(std::uint32_t place) {
    return 0xffff'ffff'0000'0000 | place;
}
constexpr bool is_named(std::uint64_t function) {
    return function >= named_function(0);
}

/// A lock-free table of interned names. `places` is a hash table of offsets into `text`. The entry at each offset is a
/// format::FunctionKind, a length byte, and that many bytes.
struct Names {
    std::atomic<std::uint32_t> used;
    std::atomic<std::uint32_t> places[1U << 13];
    std::uint8_t text[1U << 18];
};

enum class Phase : std::uint32_t { recording, outside_window, closed };

/// The wrapper's limits on which calls enter the timelines, and on which may be folded. Durations are in ticks.
struct Limits {
    std::uint64_t min_duration;
    std::uint64_t longest_folded_call;
    std::uint64_t longest_folded_gap;
    std::uint32_t depth;
};

struct alignas(arch::largest_page_size) Control {
    Limits limits;
    bool ticks_are_cycles;  ///< Otherwise they are nanoseconds of CLOCK_MONOTONIC.
    std::uint64_t ticks_per_ms;
    Watched<Phase> phase;

    alignas(64) std::atomic<std::uint64_t> calls_without_slot;
    std::atomic<std::uint64_t> unmatched_region_ends;
    std::atomic<std::uint64_t> regions_without_token;
    std::atomic<std::uint32_t> caveats;  ///< Bits of Caveat.

    char mpi_library[128];  ///< The start of the text from MPI_Get_library_version.
    Variable variables[Variable::most];

    /// Which MPI calls to trace: a list of lower-case globs, each preceded by `+` or `-` and ended by a NUL. The last
    /// one that matches decides.
    char mpi_rules[1U << 15];
    Names names;

    /// A hash table of nested regions, in which a region's token is its index + 1. A free entry is 0. Any other is
    ///   (token of the enclosing region) << 32 | (offset of the region's name + 1).
    std::atomic<std::uint64_t> regions[1U << 14];
};

/// A node of a thread's call tree. Node 0 is the root.
struct Node {
    /// Once the tree is nearly full, new nodes get this parent, and stand for their function under any callers.
    static constexpr std::uint32_t unknown_parent = ~0U;

    std::uint64_t function;
    std::uintptr_t return_address;
    std::uint32_t parent;
    std::uint32_t next_in_bucket;
    Watched<std::uint64_t> calls, total_ticks, self_ticks;
    std::uint64_t last_start;
    std::uint64_t folded_at;  ///< Where this node's cell last was in a fold. It is a hint, and checked before use.
    base::PackedFrame site;
};

/// An entry of the thread's shadow stack: a call that has not returned yet. Frame 0 stands for the thread itself.
struct Frame {
    std::uint64_t token;
    Watched<std::uint64_t> start, callee_ticks;
    std::uint64_t first_cell;

    // The state of folding this call's callees. See agent/tracing/timeline.hpp.
    std::uint64_t last_callee_end;
    std::uint64_t repeats_since;
    std::uint64_t fold_begin, fold_end, fold_last_start;
    std::uint32_t repeats;

    Watched<std::uint32_t> node;
    bool has_payload, is_region, is_ended_region;
};

/// One record of a thread's timeline ring: a finished call, several calls folded into one, or a piece of payload (the
/// encoded details of an MPI call). Cells are written in post-order: a call's cell follows its callees and its payload.
struct Cell {
    enum Flag : std::uint16_t { payload = 1, has_payload = 2, hidden = 4, unfinished = 8 };
    static constexpr std::size_t payload_offset = 8;

    std::uint16_t flags;
    std::uint16_t depth;  ///< The index of its Frame.
    std::uint32_t node;   ///< In a payload cell, the number of bytes instead. They run on into the following cells.
    std::uint64_t count, start, end, busy;
};

constexpr std::uint64_t cells_for_payload(std::uint64_t bytes) {
    return (Cell::payload_offset + bytes + sizeof(Cell) - 1) / sizeof(Cell);
}
constexpr std::size_t max_payload = 4096;

/// Counts the calls of one function that could not be timed. It is atomic, so a signal handler can update it even when
/// it has interrupted an update of the call tree.
struct UntimedCalls {
    std::atomic<std::uint64_t> function, calls;
};

struct alignas(arch::largest_page_size) ThreadCalls {
    Watched<std::uint32_t> depth, last_node;

    /// Positions in the ring of cells. They only grow, and are taken modulo its size: consumed <= published <= written.
    /// The wrapper reads up to `published`. The cells beyond that may still be folded.
    Watched<std::uint64_t> written;
    Watched<std::uint64_t> filtered, dropped, first_drop;
    std::atomic<std::uint64_t> uncounted;
    alignas(64) Watched<std::uint64_t> published;
    alignas(64) Watched<std::uint64_t> consumed;

    alignas(64) CallStatus call_status;
    alignas(64) MpiCounts mpi_counts;

    std::atomic<bool> has_untimed;
    UntimedCalls untimed[1U << 10];
    Frame frames[max_depth + 1];
    std::uint32_t buckets[1U << 14];
    Node nodes[max_nodes];
    Cell cells[ring_cells + cells_for_payload(max_payload)];  ///< Has spare cells, so a payload never wraps around.

    Cell& cell(std::uint64_t position) { return cells[position % ring_cells]; }
};

}  // namespace mpisample::channel::shared
