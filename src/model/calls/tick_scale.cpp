#include "model/calls/tick_scale.hpp"

#include <algorithm>

namespace mpisample::model {
namespace {

double rate_between(const format::ClockReading& first, const format::ClockReading& last) {
    return static_cast<double>(last.time_ns - first.time_ns) / static_cast<double>(last.ticks - first.ticks);
}

std::int64_t scale_ticks(std::uint64_t ticks, double rate) {
    return static_cast<std::int64_t>(
        std::min(static_cast<double>(ticks) * rate, static_cast<double>(TickScale::largest_ns)));
}

}  // namespace

TickScale::TickScale(std::vector<format::ClockReading> readings)
    : readings_(std::move(readings)), ns_per_tick_(rate_between(readings_.front(), readings_.back())) {}

std::int64_t TickScale::time_ns(std::uint64_t ticks) const {
    const auto after = std::ranges::upper_bound(readings_, ticks, {}, &format::ClockReading::ticks);
    if (after == readings_.begin()) return std::max(after->time_ns - duration_ns(after->ticks - ticks), -largest_ns);
    const format::ClockReading& before = *std::prev(after);
    if (after == readings_.end()) return std::min(before.time_ns + duration_ns(ticks - before.ticks), largest_ns);
    return std::min(before.time_ns + scale_ticks(ticks - before.ticks, rate_between(before, *after)), after->time_ns);
}

std::int64_t TickScale::duration_ns(std::uint64_t ticks) const {
    return scale_ticks(ticks, ns_per_tick_);
}

}  // namespace mpisample::model
