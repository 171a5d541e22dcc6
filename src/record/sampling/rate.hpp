#pragma once

// How often to sample. A sample stands for a whole number of periods, its stride, so counts keep their unit.

#include <cstdint>

#include "base/clock.hpp"

namespace mpisample::record {

constexpr std::uint32_t default_frequency = 999;

/// `-F auto` halves the rate this often, four times. A minute then costs little, and still has enough samples to
/// divide it to within a point.
constexpr std::int64_t time_at_each_rate_ns = 13 * base::ns_per_second;
constexpr std::uint32_t longest_automatic_stride = 16;

std::uint32_t automatic_stride(std::int64_t recorded_ns);

/// The least CPU time between two samples, where one interrupt takes this long.
std::int64_t shortest_interval_ns(std::int64_t interrupt_ns);

/// The least stride at which samples that now come `interval_ns` apart keep `shortest_ns` apart.
std::uint32_t stride_for(std::int64_t interval_ns, std::int64_t shortest_ns);

/// Between the kernel's ticks.
std::int64_t kernel_tick_ns();

}  // namespace mpisample::record
