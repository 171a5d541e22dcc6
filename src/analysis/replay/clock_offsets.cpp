#include "analysis/replay/clock_offsets.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace mpisample::analysis {
namespace {

/// The most by which two clocks are assumed to drift apart: 100 microseconds in a second.
constexpr double fastest_drift = 1e-4;

}  // namespace

void ClockOffsets::add_message(Moment sent, Moment received, std::int64_t receive_ns, std::int64_t send_ns,
                               std::uint32_t partners) {
    if (sent.host == received.host) return;
    const bool is_from_lower = sent.host < received.host;
    pairs_[std::minmax(sent.host, received.host)].push_back(
        {is_from_lower ? sent.time_ns : received.time_ns, received.time_ns - sent.time_ns, 0,
         static_cast<float>(receive_ns), static_cast<float>(send_ns), partners, is_from_lower});
}

void ClockOffsets::settle() {
    for (auto& [hosts, messages] : pairs_) settle(messages);
}

std::vector<ClockOffsets::Range> ClockOffsets::find_ranges(const std::vector<Message>& messages) {
    const auto drift_between = [](const Message* bound, const Message& at) {
        return fastest_drift * std::abs(static_cast<double>(bound->time_ns - at.time_ns));
    };
    const auto tighter = [&](const Message* one, const Message* other, const Message& at) {
        if (one == nullptr || other == nullptr) return one != nullptr ? one : other;
        return static_cast<double>(one->slack_ns - other->slack_ns) + drift_between(one, at) < drift_between(other, at)
                   ? one
                   : other;
    };

    // For each message, the tightest bound in each direction: first among the earlier ones, then among all.
    using Bounds = std::array<const Message*, 2>;
    std::vector<Bounds> earlier(messages.size());
    Bounds running{};
    for (std::size_t index = 0; index < messages.size(); ++index) {
        const Message& message = messages[index];
        running[message.is_from_lower ? 1 : 0] = tighter(running[message.is_from_lower ? 1 : 0], &message, message);
        earlier[index] = running;
    }
    const float shortest_receive_ns = std::ranges::min(messages, {}, &Message::receive_ns).receive_ns;
    running = {};
    std::vector<Range> ranges(messages.size());
    for (std::size_t index = messages.size(); index-- > 0;) {
        const Message& at = messages[index];
        running[at.is_from_lower ? 1 : 0] = tighter(running[at.is_from_lower ? 1 : 0], &at, at);
        const Message* const down = tighter(running[0], earlier[index][0], at);
        const Message* const up = tighter(running[1], earlier[index][1], at);
        const auto bound = [&](const Message* one) {
            return one != nullptr ? static_cast<double>(one->slack_ns) + drift_between(one, at) : HUGE_VAL;
        };
        const auto waited_ns = [&](const Message* one) {
            return one != nullptr ? (one->receive_ns - drift_between(one, at)) / one->partners : -HUGE_VAL;
        };
        const bool up_has_waited = waited_ns(up) > waited_ns(down);
        const Message *const waited = up_has_waited ? up : down, *const other = up_has_waited ? down : up;
        if (waited == nullptr) continue;
        // Without a recent message in the other direction, the send's own duration also bounds the transit.
        const bool has_other = other != nullptr && drift_between(other, at) < waited->receive_ns;
        const double transit_ns = std::min<double>({has_other ? shortest_receive_ns : waited->send_ns,
                                                    shortest_receive_ns, std::max(0.0, (bound(up) + bound(down)) / 2)});
        ranges[index] = {transit_ns - bound(down), bound(up) - transit_ns, 0};
        ranges[index].likeliest_ns = up_has_waited ? ranges[index].highest_ns : ranges[index].lowest_ns;
    }
    return ranges;
}

void ClockOffsets::settle(std::vector<Message>& messages) {
    std::ranges::stable_sort(messages, {}, &Message::time_ns);
    const std::vector<Range> ranges = find_ranges(messages);
    const auto start =
        std::ranges::min_element(ranges, {}, [](const Range& one) { return one.highest_ns - one.lowest_ns; }) -
        ranges.begin();
    for (const std::ptrdiff_t step : {1, -1}) {
        double offset_ns = ranges[start].likeliest_ns;
        std::int64_t known_at_ns = messages[start].time_ns;
        for (std::ptrdiff_t index = start; index >= 0 && index < std::ssize(messages); index += step) {
            const auto [lowest_ns, highest_ns, likeliest_ns] = ranges[index];
            const double reach_ns =
                fastest_drift * std::abs(static_cast<double>(messages[index].time_ns - known_at_ns));
            const double below_ns = offset_ns - lowest_ns, above_ns = highest_ns - offset_ns;
            const bool is_one_way = std::isinf(below_ns + above_ns);
            if (std::min(below_ns, above_ns) <= reach_ns || is_one_way) {
                offset_ns = std::max(below_ns, above_ns) <= reach_ns ? likeliest_ns
                            : below_ns < above_ns                    ? lowest_ns
                                                                     : highest_ns;
                known_at_ns = messages[index].time_ns;
            }
            messages[index].offset_ns = std::llround(offset_ns);
        }
    }
}

std::int64_t ClockOffsets::offset_ns(Moment from, Moment to) const {
    const auto pair = from.host != to.host ? pairs_.find(std::minmax(from.host, to.host)) : pairs_.end();
    if (pair == pairs_.end()) return 0;
    const bool is_from_lower = from.host < to.host;
    const std::vector<Message>& messages = pair->second;
    const auto next =
        std::ranges::lower_bound(messages, is_from_lower ? from.time_ns : to.time_ns, {}, &Message::time_ns);
    const std::int64_t offset_ns = (next != messages.end() ? *next : messages.back()).offset_ns;
    return is_from_lower ? offset_ns : -offset_ns;
}

}  // namespace mpisample::analysis
