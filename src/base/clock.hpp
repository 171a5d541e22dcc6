#pragma once

#include <cstdint>
#include <ctime>

namespace mpisample::base {

constexpr std::int64_t ns_per_ms = 1'000'000;
constexpr std::int64_t ns_per_second = 1'000'000'000;

/// Zero if the clock cannot be read.
inline std::int64_t clock_ns(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec * ns_per_second + now.tv_nsec;
}

inline std::int64_t monotonic_ns() {
    return clock_ns(CLOCK_MONOTONIC);
}

inline timespec to_timespec(std::int64_t ns) {
    return {ns / ns_per_second, ns % ns_per_second};
}

}  // namespace mpisample::base
