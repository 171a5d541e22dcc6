#pragma once

#include <cstddef>
#include <cstdint>

#include "base/clock.hpp"

namespace mpisample::record {

/// How often the recorder wakes. A round takes up to 0.1 ms from a rank that shares its core with us, and only a
/// sleeping thread's stack needs them often. So they come more seldom the longer no main thread has slept.
class Pace {
public:
    /// While the room for traced calls or for new threads is filling up.
    static constexpr std::int64_t hurried_round_ns = base::ns_per_ms;

    /// `period_ns` is 0 if the event is not time.
    Pace(std::int64_t start_ns, std::int64_t period_ns, bool traces);

    /// For `-F auto`: the longer the recording has lasted, the less a single sleep matters.
    void slow_down(std::int64_t recorded_ns);

    /// The looks of a round took this much CPU time. Where sleeping stacks are deep, rounds wait in proportion.
    void note_looks(std::int64_t cost_ns);

    /// A main thread has slept.
    void note_sleep(std::int64_t now_ns) { last_sleep_ns_ = now_ns; }

    /// Traced calls or new threads came so fast that their room was filling up.
    void note_filling(std::int64_t now_ns) { last_filling_ns_ = now_ns; }

    std::int64_t round_interval_ns(std::int64_t now_ns, std::size_t threads) const;

    /// Between rounds while a main thread sleeps now and then.
    std::int64_t attentive_interval_ns() const;

    /// Between searches for threads and processes that nobody has reported.
    std::int64_t census_interval_ns(std::int64_t now_ns) const;

private:
    bool is_busy(std::int64_t now_ns) const;
    std::int64_t slowed(std::int64_t round_ns) const;

    std::int64_t start_ns_, last_sleep_ns_, last_filling_ns_;
    std::int64_t longest_round_ns_;
    double slowness_ = 1;
    std::int64_t looks_cost_ns_ = 0;  ///< A running mean.
};

}  // namespace mpisample::record
