#pragma once

#include <cstdint>

#include "arch/cpu.hpp"
#include "base/clock.hpp"

namespace mpisample::tracer {

/// The clock of traces: the processor's constant-rate counter, or nanoseconds where that is unfit.
inline std::uint64_t read_ticks(bool cycles) {
    return cycles ? arch::read_cycle_counter() : static_cast<std::uint64_t>(base::monotonic_ns());
}

}  // namespace mpisample::tracer
