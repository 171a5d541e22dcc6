#pragma once

#include <cstddef>
#include <cstdint>

#include "base/clock.hpp"

namespace mpisample::record {

/// Decides how often the Recorder wakes for a round. A round takes up to 0.1 ms from a rank that shares its core with
/// the wrapper, and only polling for the stacks of sleeping threads needs frequent rounds. So the interval grows with
/// the time since a main thread last slept: from 10 ms ("attentive") through 40 ms ("relaxed") to 125 ms ("busy").
class Pace {
public:
    /// The interval while the buffers for traced calls, or the slots for new threads, are filling up.
    static constexpr std::int64_t hurried_round_ns = base::ns_per_ms;

    /// `period_ns` is 0 if the event is not time.
    Pace(std::int64_t start_ns, std::int64_t period_ns, bool traces);

    /// For `-F auto`: lengthens the intervals, since a single sleep matters less the longer the recording has lasted.
    void slow_down(std::int64_t recorded_ns);

    /// A round's polls took this much CPU time. If deep stacks make them costly, the interval grows in proportion.
    void note_looks(std::int64_t cost_ns);

    /// A main thread has slept.
    void note_sleep(std::int64_t now_ns) { last_sleep_ns_ = now_ns; }

    /// Traced calls or new threads have come so fast that their buffers or slots were filling up.
    void note_filling(std::int64_t now_ns) { last_filling_ns_ = now_ns; }

    std::int64_t round_interval_ns(std::int64_t now_ns, std::size_t threads) const;

    /// The interval between rounds while a main thread sleeps now and then.
    std::int64_t attentive_interval_ns() const;

    /// The interval between scans of /proc for threads and processes that nothing has reported.
    std::int64_t census_interval_ns(std::int64_t now_ns) const;

private:
    bool is_busy(std::int64_t now_ns) const;
    std::int64_t slowed(std::int64_t round_ns) const;

    std::int64_t start_ns_, last_sleep_ns_, last_filling_ns_;
    std::int64_t longest_round_ns_;
    double slowness_ = 1;
    std::int64_t polls_cost_ns_ = 0;  ///< A running mean.
};

}  // namespace mpisample::record
