#pragma once

#include <cstdint>

namespace mpisample::tracer {

/// The counter that traced threads read, beside CLOCK_MONOTONIC.
class TraceClock {
public:
    struct Reading {
        std::uint64_t ticks;
        std::int64_t monotonic_ns;
    };

    /// It counts cycles where the kernel trusts them, and takes 0.2 ms to find their rate.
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

}  // namespace mpisample::tracer
