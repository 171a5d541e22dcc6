#include "record/sampling/pace.hpp"

#include <algorithm>
#include <cmath>

#include "unwind/depth_budget.hpp"

namespace mpisample::record {
namespace {

constexpr std::int64_t attentive_round_ns = 10 * base::ns_per_ms;
constexpr std::int64_t relaxed_round_ns = 40 * base::ns_per_ms;
constexpr std::int64_t busy_round_ns = 125 * base::ns_per_ms;

constexpr std::int64_t attention_span_ns = base::ns_per_second;
constexpr std::int64_t longest_wariness_ns = 60 * base::ns_per_second;

/// Intervals are multiplied by clamp(sqrt(age of the recording / full_pace_ns), 1, most_slowness).
constexpr double full_pace_ns = 2.0 * base::ns_per_second;
constexpr double most_slowness = 4;

/// A round polls only a few threads, so with more than this each would be polled too seldom.
constexpr std::size_t most_threads_when_busy = 6;

/// A queue must hold a round's samples, however fast they come.
constexpr std::int64_t most_samples_per_round = 125;

}  // namespace

Pace::Pace(std::int64_t start_ns, std::int64_t period_ns, bool traces)
    : start_ns_(start_ns),
      last_sleep_ns_(start_ns),
      last_filling_ns_(start_ns),
      longest_round_ns_(period_ns == 0 ? attentive_round_ns
                                       : std::clamp(most_samples_per_round * period_ns, 2 * hurried_round_ns,
                                                    traces ? attentive_round_ns : busy_round_ns)) {}

/// Whether the rank has not slept for long enough to be polled seldom. Nearly every program sleeps while it starts up,
/// but a later sleep is more likely to recur. So the time required is 4 times the rank's age at its last sleep, within
/// bounds.
bool Pace::is_busy(std::int64_t now_ns) const {
    const std::int64_t last_ns = std::max(last_sleep_ns_, last_filling_ns_);
    return now_ns - last_ns >= std::clamp(4 * (last_ns - start_ns_), attention_span_ns, longest_wariness_ns);
}

void Pace::slow_down(std::int64_t recorded_ns) {
    slowness_ =
        std::sqrt(std::clamp(static_cast<double>(recorded_ns) / full_pace_ns, 1.0, most_slowness * most_slowness));
}

void Pace::note_looks(std::int64_t cost_ns) {
    // Clamp outliers: the first walk through a library has to read its unwind rules, which later ones do not.
    const std::int64_t credible_ns = 4 * std::max(polls_cost_ns_, attentive_round_ns / unwind::time_per_depth_cost / 2);
    polls_cost_ns_ += (std::min(cost_ns, credible_ns) - polls_cost_ns_) / 4;
}

std::int64_t Pace::slowed(std::int64_t round_ns) const {
    const auto slowed_ns =
        static_cast<std::int64_t>(static_cast<double>(std::min(round_ns, longest_round_ns_)) * slowness_);
    return std::max(slowed_ns, std::min(polls_cost_ns_ * unwind::time_per_depth_cost, busy_round_ns));
}

std::int64_t Pace::attentive_interval_ns() const {
    return slowed(attentive_round_ns);
}

std::int64_t Pace::round_interval_ns(std::int64_t now_ns, std::size_t threads) const {
    if (now_ns - last_sleep_ns_ < attention_span_ns) return attentive_interval_ns();
    return slowed(is_busy(now_ns) && threads <= most_threads_when_busy ? busy_round_ns : relaxed_round_ns);
}

std::int64_t Pace::census_interval_ns(std::int64_t now_ns) const {
    return std::clamp((now_ns - start_ns_) / 8, attentive_round_ns, (is_busy(now_ns) ? 4 : 2) * busy_round_ns);
}

}  // namespace mpisample::record
