#pragma once

#include <cstdint>

#include "base/clock.hpp"

namespace mpisample::tracer {

/// The clock of traces: the processor's constant-rate counter, or nanoseconds where that is unfit.
inline std::uint64_t read_ticks(bool cycles) {
    return cycles ? __builtin_ia32_rdtsc() : static_cast<std::uint64_t>(base::monotonic_ns());
}

}  // namespace mpisample::tracer
