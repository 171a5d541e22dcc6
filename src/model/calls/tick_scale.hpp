#pragma once

#include <cstdint>
#include <vector>

#include "format/trace_records.hpp"

namespace mpisample::model {

/// Turns a trace's ticks into nanoseconds. Results stay within largest_ns, so that two can be added.
class TickScale {
public:
    static constexpr std::int64_t largest_ns = std::int64_t{1} << 60;

    /// Takes at least two readings, rising in both ticks and time.
    explicit TickScale(std::vector<format::ClockReading> readings);

    /// Follows the readings, so that a long trace stays in step with the samples. Never falls as `ticks` rises.
    std::int64_t time_ns(std::uint64_t ticks) const;
    std::int64_t duration_ns(std::uint64_t ticks) const;

private:
    std::vector<format::ClockReading> readings_;
    double ns_per_tick_;
};

}  // namespace mpisample::model
