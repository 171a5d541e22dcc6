#pragma once

#include <cstddef>
#include <cstdint>

#include "base/clock.hpp"

namespace mpisample::record {

/// How often the recorder wakes. A round takes up to 0.1 ms from a rank that shares its core with us, and only a
/// sleeping thread's stack needs them often. So they come more seldom the longer no main thread has slept.
class Pace {
public:
    /// While a queue is filling up.
    static constexpr std::int64_t hurried_round_ns = base::ns_per_ms;

    /// `period_ns` is 0 if the event is not time.
    Pace(std::int64_t start_ns, std::int64_t period_ns, bool traces);

    /// Rounds follow the rate of sampling down, as the square root of its stride.
    void set_stride(std::uint32_t stride);

    /// A main thread has slept.
    void note_sleep(std::int64_t now_ns) { last_sleep_ns_ = now_ns; }

    /// A queue was filling up, as it does with deep stacks that keep changing.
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
};

}  // namespace mpisample::record
