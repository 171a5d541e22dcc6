#include "analysis/replay/clock_offsets.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace mpisample::analysis {

void ClockOffsets::add_message(Moment sent, Moment received, std::int64_t receive_ns, std::int64_t send_ns) {
    if (sent.host == received.host) return;
    const bool goes_up = sent.host < received.host;
    pairs_[std::minmax(sent.host, received.host)].push_back({goes_up ? sent.time_ns : received.time_ns,
                                                             received.time_ns - sent.time_ns, 0,
                                                             static_cast<float>(receive_ns),
                                                             static_cast<float>(send_ns), goes_up});
}

void ClockOffsets::settle() {
    for (auto& [hosts, messages] : pairs_) settle(messages);
}

void ClockOffsets::settle(std::vector<Message>& messages) {
    constexpr double fastest_drift = 1e-4;
    std::ranges::stable_sort(messages, {}, &Message::time_ns);
    const auto doubt = [](const Message* bound, const Message& at) {
        return fastest_drift * std::abs(static_cast<double>(bound->time_ns - at.time_ns));
    };
    const auto tighter = [&](const Message* one, const Message* other, const Message& at) {
        if (one == nullptr || other == nullptr) return one != nullptr ? one : other;
        return static_cast<double>(one->slack_ns - other->slack_ns) + doubt(one, at) < doubt(other, at) ? one : other;
    };

    // For each message, the tightest bound in each direction: first among the earlier ones, then among all.
    using Bounds = std::array<const Message*, 2>;
    std::vector<Bounds> earlier(messages.size());
    Bounds running{};
    for (std::size_t index = 0; index < messages.size(); ++index) {
        const Message& message = messages[index];
        running[message.goes_up ? 1 : 0] = tighter(running[message.goes_up ? 1 : 0], &message, message);
        earlier[index] = running;
    }
    running = {};
    for (std::size_t index = messages.size(); index-- > 0;) {
        Message& at = messages[index];
        running[at.goes_up ? 1 : 0] = tighter(running[at.goes_up ? 1 : 0], &at, at);
        const Message* waited = tighter(running[0], earlier[index][0], at);
        const Message* other = tighter(running[1], earlier[index][1], at);
        if (waited == nullptr ||
            (other != nullptr && other->receive_ns - doubt(other, at) > waited->receive_ns - doubt(waited, at))) {
            std::swap(waited, other);
        }
        if (waited == nullptr) continue;
        // Without a recent message the other way, only the send's own length tells of the transit.
        double transit_ns = waited->send_ns;
        if (other != nullptr && doubt(other, at) < waited->receive_ns) {
            const auto round_trip_ns = static_cast<double>(waited->slack_ns + other->slack_ns);
            transit_ns = std::clamp<double>(round_trip_ns / 2, 0, other->receive_ns);
        }
        const std::int64_t offset_ns = waited->slack_ns - std::llround(std::min<double>(transit_ns, waited->receive_ns));
        at.offset_ns = waited->goes_up ? offset_ns : -offset_ns;
    }
}

std::int64_t ClockOffsets::offset_ns(Moment from, Moment to) const {
    const auto pair = from.host != to.host ? pairs_.find(std::minmax(from.host, to.host)) : pairs_.end();
    if (pair == pairs_.end()) return 0;
    const bool goes_up = from.host < to.host;
    const std::vector<Message>& messages = pair->second;
    const auto next = std::ranges::lower_bound(messages, goes_up ? from.time_ns : to.time_ns, {}, &Message::time_ns);
    const std::int64_t offset_ns = (next != messages.end() ? *next : messages.back()).offset_ns;
    return goes_up ? offset_ns : -offset_ns;
}

}  // namespace mpisample::analysis
