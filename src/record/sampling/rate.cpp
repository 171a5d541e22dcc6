#include "record/sampling/rate.hpp"

#include <algorithm>

namespace mpisample::record {

std::uint32_t automatic_stride(std::int64_t recorded_ns) {
    const std::int64_t halvings = std::clamp<std::int64_t>(recorded_ns / time_at_each_rate_ns, 0, 16);
    return std::min(std::uint32_t{1} << halvings, longest_automatic_stride);
}

/// A sample costs up to three times its interrupt, and may take a quarter of the thread's time.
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
