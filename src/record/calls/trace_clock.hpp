#pragma once

#include <cstdint>

namespace mpisample::record::calls {

/// The trace clock that the agent reads (see channel/ticks.hpp), and its relation to CLOCK_MONOTONIC.
class TraceClock {
public:
    struct Reading {
        std::uint64_t ticks;
        std::int64_t monotonic_ns;
    };

    /// Uses the cycle counter if the kernel trusts it, and then takes 0.2 ms to measure its rate.
    TraceClock();

    bool counts_cycles() const { return cycles_; }
    Reading first() const { return first_; }
    Reading read() const;

    /// Good to a part in a thousand, which is enough for thresholds.
    std::uint64_t ticks_in(std::int64_t ns) const;

private:
    bool cycles_;
    Reading first_;
    double ticks_per_ns_ = 1;
};

}  // namespace mpisample::record::calls
