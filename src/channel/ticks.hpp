#pragma once

#include <cstdint>

#include "arch/cpu.hpp"
#include "base/clock.hpp"

namespace mpisample::channel {

/// The trace clock: the CPU's constant-rate cycle counter, or CLOCK_MONOTONIC where that counter is unreliable.
inline std::uint64_t read_ticks(bool cycles) {
    return cycles ? arch::read_cycle_counter() : static_cast<std::uint64_t>(base::monotonic_ns());
}

}  // namespace mpisample::channel
