#include "record/sampling/rate.hpp"

#include <algorithm>
#include <array>

namespace mpisample::record {

std::uint32_t automatic_stride(std::int64_t run_ns) {
    struct Step {
        std::int64_t from_ms;
        std::uint32_t stride;
    };
    // A job of one second gets 550 samples, and one of ten seconds 1,800. The rate stays constant from 1 s to 20 s,
    // since a given number of samples is most accurate when all have the same weight.
    constexpr std::array<Step, 5> steps{{{600, 3}, {1000, 7}, {20'000, 11}, {35'000, 19}, {50'000, 29}}};
    std::uint32_t stride = 1;
    for (const Step& step : steps) {
        if (run_ns >= step.from_ms * base::ns_per_ms) stride = step.stride;
    }
    return stride;
}

// A loop that is paced by the clock has a round period. Samples cover its phases most evenly when the ratio of the two
// periods is far from any simple fraction, and the golden ratio is furthest: 0.381966 = 2 - phi.
std::int64_t automatic_interval_ns(std::uint32_t stride) {
    constexpr std::int64_t golden_part_of_a_ms = 381'966;
    return stride * base::ns_per_ms + golden_part_of_a_ms;
}

/// A sample costs up to 3 times its interrupt, and may take a quarter of the thread's time: hence the factor of 12.
std::int64_t shortest_interval_ns(std::int64_t interrupt_ns) {
    return std::max<std::int64_t>(100'000, 12 * interrupt_ns);
}

std::uint32_t stride_for(std::int64_t interval_ns, std::int64_t shortest_ns) {
    interval_ns = std::max<std::int64_t>(interval_ns, 1);
    return static_cast<std::uint32_t>(
        std::clamp<std::int64_t>((shortest_ns + interval_ns - 1) / interval_ns, 1, 1 << 24));
}

std::int64_t kernel_tick_ns() {
    timespec tick{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_nsec;
}

}  // namespace mpisample::record
