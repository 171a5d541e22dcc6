#pragma once

// How far a rank has got, and what its threads wait for. The wrapper copies this into the file when a thread stands
// still, for `hang`.

#include <atomic>
#include <cstdint>

#include "channel/watched.hpp"
#include "format/mpi_events.hpp"

namespace mpisample::tracer::shared {

/// The number of operations that have been posted with one peer and tag, or of a communicator's collectives.
struct Counter {
    format::mpi::CounterKey key;
    Watched<std::uint64_t> count;
};

struct Counters {
    static constexpr std::uint32_t capacity = 1U << 17;

    std::atomic<std::uint32_t> used;
    std::atomic<bool> is_incomplete;  ///< Some operations have no counter here.
    Counter entries[capacity];
};

/// Times are ticks.
struct Standing {
    static constexpr std::uint32_t most_pending = 1024;

    Watched<std::uint64_t> last_turn_end;  ///< 0 before the first.
    Watched<std::uint64_t> call_start;     ///< 0 outside a call that may end a turn.
    Watched<std::uint64_t> last_poll_end;
    Watched<std::uint32_t> node;           ///< Of that call, or of the last poll.
    Watched<std::uint32_t> pending_count;  ///< It may be more than are listed.
    std::uint8_t is_poll, takes_any, has_finalized;
    format::mpi::Event pending[most_pending];
};

}  // namespace mpisample::tracer::shared
