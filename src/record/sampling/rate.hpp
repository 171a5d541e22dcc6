#pragma once

// Chooses the sampling rate. One count in a profile always stands for one period, 1/999 s by default. When samples are
// taken less often, each stands for several periods, and that number is the "stride".

#include <cstdint>

#include "base/clock.hpp"

namespace mpisample::record {

constexpr std::uint32_t default_frequency = 999;

/// The stride of `-F auto` once the rank has run for this long.
std::uint32_t automatic_stride(std::int64_t run_ns);

/// The CPU time between two samples of `-F auto`: `stride` ms + 0.382 ms. The fraction keeps the samples out of step
/// with any loop that is paced by the clock. The SpanWriter carries fractions of a period over to the next sample.
std::int64_t automatic_interval_ns(std::uint32_t stride);

/// The shortest bearable CPU time between two samples, if one interrupt takes `interrupt_ns`.
std::int64_t shortest_interval_ns(std::int64_t interrupt_ns);

/// The smallest factor that stretches `interval_ns` to at least `shortest_ns`.
std::uint32_t stride_for(std::int64_t interval_ns, std::int64_t shortest_ns);

/// The period of the kernel's timer tick.
std::int64_t kernel_tick_ns();

}  // namespace mpisample::record
