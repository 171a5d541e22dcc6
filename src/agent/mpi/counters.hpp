#pragma once

// Sequence numbers for a communicator's operations. MPI matches the messages of one sender and tag in order (the
// non-overtaking rule), and all members call their collectives in the same order. So partners give an operation the
// same number, and the recorded calls of two ranks can be matched even though earlier calls were not recorded.

#include "agent/mpi/handle_table.hpp"
#include "channel/progress.hpp"

namespace mpisample::agent::mpi {

using format::mpi::CounterKey;

class Counter {
public:
    constexpr Counter() = default;

    /// Mirrors the count in the channel for the wrapper, if there is room. It needs the TableLock, as does close().
    explicit Counter(const CounterKey& key);
    void close() const;

    std::uint64_t count() const { return count_; }

    std::uint64_t add(std::int64_t amount) {
        count_ += static_cast<std::uint64_t>(amount);
        if (shown_ != nullptr) shown_->count.set(count_);
        return count_;
    }

    std::uint64_t last_use = 0;  ///< When its last operation was posted. See OpenCall::note_number().

private:
    std::uint64_t count_ = 0;
    channel::shared::Counter* shown_ = nullptr;
};

/// One communicator's counters by peer, tag and kind of operation. Every method needs the TableLock.
class PeerCounters {
public:
    PeerCounters() = default;
    PeerCounters(const PeerCounters&) = delete;
    PeerCounters& operator=(const PeerCounters&) = delete;
    ~PeerCounters();

    /// Finds or creates a counter. Null once the process has too many.
    Counter* find(const CounterKey& key) {
        const std::uint64_t place = std::uint64_t{static_cast<std::uint32_t>(key.peer)} << 32 |
                                    std::uint64_t{key.tag_class} << 8 | static_cast<std::uint8_t>(key.sort);
        Counter* const known = counters_.find(place);
        return known != nullptr ? known : add(place, key);
    }

private:
    Counter* add(std::uint64_t place, const CounterKey& key);

    HandleTable<Counter> counters_;
};

}  // namespace mpisample::agent::mpi
