#pragma once

// How often to sample. A count is always one period, 1/999 s by default. Where samples come less often, each stands
// for several periods: its stride.

#include <cstdint>

#include "base/clock.hpp"

namespace mpisample::record {

constexpr std::uint32_t default_frequency = 999;

/// The stride of `-F auto` once the rank has run for this long.
std::uint32_t automatic_stride(std::int64_t run_ns);

/// The CPU time between two samples of `-F auto`. It is a little more than the stride says, so that it is in step with
/// no loop that the clock paces. The ledger carries the fractions of a period from one sample to the next.
std::int64_t automatic_interval_ns(std::uint32_t stride);

/// The least CPU time between two samples, where one interrupt takes this long.
std::int64_t shortest_interval_ns(std::int64_t interrupt_ns);

/// The least stride at which samples that now come `interval_ns` apart keep `shortest_ns` apart.
std::uint32_t stride_for(std::int64_t interval_ns, std::int64_t shortest_ns);

/// Between the kernel's ticks.
std::int64_t kernel_tick_ns();

}  // namespace mpisample::record
