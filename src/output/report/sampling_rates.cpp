#include "output/report/sampling_rates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "output/folded.hpp"

namespace mpisample::output {
namespace {

/// To three digits for a low rate, and otherwise to a whole number.
double to_hz(std::int64_t interval_ns) {
    const double hz = 1e9 / static_cast<double>(interval_ns);
    const double scale = hz >= 10 ? 1 : std::pow(10, 2 - std::floor(std::log10(hz)));
    return std::round(hz * scale) / scale;
}

std::string describe_rates(const SamplingRates& rates, std::size_t all_ranks) {
    const bool is_timer = rates.trigger == format::Trigger::cpu_timer;
    std::string text = fmt::format("{}at {:g}", is_timer ? "by CPU timers " : "", rates.highest_hz);
    if (rates.lowest_hz != rates.highest_hz) text += fmt::format(" to {:g}", rates.lowest_hz);
    text += " Hz";
    if (is_timer && rates.ranks != all_ranks) text += fmt::format(" in {} of {} ranks", rates.ranks, all_ranks);
    return text;
}

}  // namespace

std::vector<SamplingRates> sampling_rates(const model::Profile& profile) {
    std::vector<SamplingRates> used;
    for (const format::Trigger trigger : {format::Trigger::perf_event, format::Trigger::cpu_timer}) {
        std::size_t ranks = 0;
        std::int64_t shortest_ns = INT64_MAX, longest_ns = 0;
        for (const model::Rank& rank : profile.ranks) {
            ranks += std::ranges::count(rank.rates, trigger, &format::Rate::trigger) != 0 ? 1 : 0;
            for (const format::Rate& rate : rank.rates) {
                if (rate.trigger != trigger) continue;
                shortest_ns = std::min(shortest_ns, rate.interval_ns);
                longest_ns = std::max(longest_ns, rate.interval_ns);
            }
        }
        if (ranks != 0) used.push_back({trigger, ranks, to_hz(shortest_ns), to_hz(longest_ns)});
    }
    return used;
}

std::optional<std::string> describe_timers(const model::Profile& profile) {
    const std::vector<SamplingRates> used = sampling_rates(profile);
    if (used.empty() || used.back().trigger != format::Trigger::cpu_timer) return std::nullopt;
    return describe_rates(used.back(), profile.ranks.size());
}

std::string describe_sampling(const model::Profile& profile) {
    std::string text;
    for (const SamplingRates& rates : sampling_rates(profile))
        text += (text.empty() ? "" : ", and ") + describe_rates(rates, profile.ranks.size());
    if (!text.empty()) return text;
    const format::Header& header = profile.run.header;
    if (header.event_is_time) return fmt::format("at up to {:g} Hz", to_hz(static_cast<std::int64_t>(header.period)));
    // With a period of 1 a count is one event, however many of them a sample stood for.
    if (header.period == 1) return "on " + printable(header.event);
    return fmt::format("every {} {}", header.period, printable(header.event));
}

}  // namespace mpisample::output
