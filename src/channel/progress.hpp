#pragma once

// How many MPI operations a rank has posted, and what its threads are waiting for. When a thread stops making progress,
// the wrapper copies this into the sample file, for `mpisample-report hang`.

#include <atomic>
#include <cstdint>

#include "channel/watched.hpp"
#include "format/mpi_events.hpp"

namespace mpisample::channel::shared {

/// How many operations have been posted for one peer and tag, or how many collectives on one communicator.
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

/// Where one thread stands in its MPI calls. Times are in ticks of the trace clock.
struct CallStatus {
    static constexpr std::uint32_t most_pending = 1024;

    Watched<std::uint64_t> last_turn_end;  ///< 0 until the thread's first turn has ended.
    Watched<std::uint64_t> call_start;     ///< 0 unless the thread is in a call that may end a turn.
    Watched<std::uint64_t> last_poll_end;
    Watched<std::uint32_t> node;           ///< The call-tree node of that call, or of the last poll.
    Watched<std::uint32_t> pending_count;  ///< How many operations the call waits for. It can exceed most_pending.
    std::uint8_t is_poll, takes_any, has_finalized;
    format::mpi::Event pending[most_pending];
};

}  // namespace mpisample::channel::shared
