#pragma once

// Joins an OpenMP worker's stack to the stack of the thread that opened its parallel region (the "opener"), so that the
// worker's samples appear under the code that started the region. The agent does this for a running thread, and the
// wrapper for a sleeping one.
//
// The opener does not unwind itself at each region. It only publishes its sp and pc: the frames above them do not
// change while the region is open, so whoever takes a sample can unwind them. The recorded stack, outermost frame
// first, then has one of these forms, which src/model tidies up:
//
//     opener's frames, [OpenMP region], its function, the runtime's frames, [OpenMP body], ..., [OpenMP wait], ...
//     [OpenMP idle], a worker's frames

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "base/stack.hpp"
#include "channel/layout.hpp"

namespace mpisample::channel::openmp {

/// How many regions one thread can have open.
constexpr std::uint32_t max_levels = 8;

/// Identifies one execution of a region: its serial number, which is odd, and its index in Teams::regions.
using Ticket = std::uint64_t;

constexpr Ticket ticket_of(std::uint32_t serial, std::uint32_t index) {
    return Ticket{serial} << 32 | index;
}
constexpr std::uint32_t serial_in(Ticket ticket) {
    return static_cast<std::uint32_t>(ticket >> 32);
}
constexpr std::uint32_t index_in(Ticket ticket) {
    return static_cast<std::uint32_t>(ticket % (Ticket{max_slots} * max_levels));
}

struct Region {
    // Workers read these members at the start of each region. They have their own cache lines and are written only when
    // they change, so they stay in the workers' caches.
    alignas(128) std::uint64_t function;
    std::uint64_t argument_count;
    const std::uint64_t* arguments;
    std::array<std::uint64_t, 13> first_arguments;

    alignas(128) std::atomic<std::uint32_t> serial;  ///< Odd while the region is open, and even while it is closed.
    std::atomic<std::int32_t> readers;               ///< How many signal handlers are unwinding the opener's stack.
    std::array<std::uint64_t, 2> place;              ///< The opener's sp and pc, in the fork stub.
    Ticket outer;                                    ///< The region in which the opener is a worker, or 0.
};

/// The bounds of the agent's OpenMP stubs, in order of address, and the label frames that replace them in a stack.
struct Marks {
    base::PackedFrame fork_stub, body_stub, wait_stubs, stubs_end;
    base::PackedFrame region, body, wait, idle;
};

/// Lies in the program's private memory, not in the channel. Each thread slot owns `max_levels` of the regions.
struct Teams {
    Marks marks;
    std::array<Region, std::size_t{max_slots} * max_levels> regions;
};

/// A stack, innermost frame first, with room to grow.
struct GrowingStack {
    std::span<base::PackedFrame> room;
    std::uint32_t depth;
    base::Truncation truncation;
};

/// Replaces the frames of the agent's stubs in one thread's stack with their labels.
template <class Process>
void label_stubs(Process& process, const Marks& marks, std::uint32_t slot, const GrowingStack& stack) {
    std::uint32_t level = 0;
    for (std::uint32_t i = stack.depth; i-- > 0;) {
        base::PackedFrame& frame = stack.room[i];
        if (frame.bits() < marks.fork_stub.bits() || frame.bits() >= marks.stubs_end.bits()) continue;
        const bool is_fork = frame.bits() < marks.body_stub.bits();
        if (is_fork && stack.truncation == base::Truncation::none && level < max_levels && i + 1 < stack.depth) {
            frame = process.function_of(slot * max_levels + level++);
            stack.room[i + 1] = marks.region;  // The stub's caller is the agent's code too.
        } else {
            frame = is_fork || frame.bits() >= marks.wait_stubs.bits() ? marks.wait : marks.body;
        }
    }
}

/// Labels the stack of the thread in `slot`. Then appends the stack of the opener of the region that it has `joined`,
/// and so on outwards for nested regions. If a region has ended, the thread is marked as idle instead. A Process has:
///
///   base::PackedFrame function_of(std::uint32_t index);
///   std::optional<Ticket> walk_opener(Ticket, GrowingStack&);    returns Region::outer, or nothing if it has ended
template <class Process>
void join_to_openers(Process& process, const Marks& marks, std::uint32_t slot, Ticket joined, GrowingStack& stack) {
    label_stubs(process, marks, slot, stack);
    const std::uint32_t own_depth = stack.depth;
    while (joined != 0 && stack.truncation == base::Truncation::none) {
        if (stack.room.size() - stack.depth < 3) {
            stack.truncation = base::Truncation::too_deep;
            return;
        }
        stack.room[stack.depth++] = process.function_of(index_in(joined));
        GrowingStack opener{stack.room.subspan(stack.depth), 0, base::Truncation::none};
        const std::optional<Ticket> outer = process.walk_opener(joined, opener);
        if (!outer || opener.depth == 0) {
            stack.room[own_depth] = marks.idle;
            stack.depth = own_depth + 1;
            return;
        }
        opener.room[0] = marks.region;  // In place of the fork stub.
        label_stubs(process, marks, index_in(joined) / max_levels, opener);
        stack.depth += opener.depth;
        stack.truncation = opener.truncation;
        joined = *outer;
    }
}

}  // namespace mpisample::channel::openmp
