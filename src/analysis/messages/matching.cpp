#include "analysis/messages/matching.hpp"

#include <algorithm>
#include <span>

namespace mpisample::analysis {
namespace {

/// The clocks of two ranks on one host agree to within this.
constexpr std::int64_t clock_tolerance_ns = 20'000;

/// The sends of one channel, in the order in which they are received.
class SendQueue {
public:
    SendQueue() = default;
    explicit SendQueue(std::span<const Endpoint> sends) : sends_(sends) {}

    void skip(std::uint64_t messages) {
        used_ += messages;
        while (!sends_.empty() && used_ >= length(sends_.front())) {
            used_ -= length(sends_.front());
            sends_ = sends_.subspan(1);
        }
    }

    /// Null if the next send is not in the trace.
    const Endpoint* next() {
        skip(0);
        return !sends_.empty() && !sends_.front().is_gap() && sends_.front().matchable ? &sends_.front() : nullptr;
    }

    void abandon() { sends_ = {}; }

private:
    static std::uint64_t length(const Endpoint& send) { return send.is_gap() ? send.bytes : 1; }

    std::span<const Endpoint> sends_;
    std::uint64_t used_ = 0;
};

SendQueue sends_towards(const MessageMatcher::Rank& sender, std::uint32_t receiver, Endpoint receive) {
    receive.peer = static_cast<std::int32_t>(receiver);
    return SendQueue({std::ranges::lower_bound(sender.sends, receive.channel(), {}, &Endpoint::channel),
                      std::ranges::upper_bound(sender.sends, receive.channel(), {}, &Endpoint::channel)});
}

/// The send that a receive or a probe met, or null.
const Endpoint* take_send(SendQueue& queue, const Endpoint& receive) {
    const Endpoint* send = queue.next();
    if (!receive.matchable || (send != nullptr && !receive.inexact && send->bytes != receive.bytes)) {
        queue.abandon();  // A message escaped us, so every later pair would be wrong.
        return nullptr;
    }
    if (receive.kind != format::mpi::Kind::probe) queue.skip(1);
    return send;
}

void count_receive(const Endpoint& receive, const Endpoint* send, MessageCounts& counts) {
    ++counts.received;
    if (send == nullptr) return;
    ++counts.matched;
    if (const std::int64_t early_ns = send->start_ns - receive.end_ns; early_ns > clock_tolerance_ns) {
        ++counts.early;
        counts.earliest_ns = std::max(counts.earliest_ns, early_ns);
    }
}

}  // namespace

std::vector<LateMessage> match_receives(const MessageMatcher::Rank& receiver, const RanksByNumber& ranks,
                                        MessageCounts& counts) {
    std::vector<LateMessage> late;
    const MessageMatcher::Rank* sender = nullptr;
    const Endpoint* previous = nullptr;
    SendQueue queue;
    for (const Endpoint& receive : receiver.receives) {
        if (previous == nullptr || previous->channel() != receive.channel()) {
            const auto found = ranks.find(receive.peer);
            sender = found != ranks.end() ? found->second : nullptr;
            queue = sender != nullptr ? sends_towards(*sender, receiver.rank, receive) : SendQueue();
        }
        previous = &receive;
        if (receive.is_gap()) {
            queue.skip(receive.bytes);
            continue;
        }
        const Endpoint* send = take_send(queue, receive);
        if (!receive.chosen) continue;
        if (receive.kind == format::mpi::Kind::receive) count_receive(receive, send, counts);
        if (send != nullptr && send->start_ns > receive.start_ns) {
            late.push_back({sender, send, &receive, std::min(send->start_ns, receive.end_ns) - receive.start_ns});
        }
    }

    // A call that waits for several messages waits only once.
    std::ranges::stable_sort(late, {}, [](const LateMessage& m) { return std::pair(m.wait->call, -m.send->start_ns); });
    const auto same_call = [](const LateMessage& a, const LateMessage& b) { return a.wait->call == b.wait->call; };
    late.erase(std::unique(late.begin(), late.end(), same_call), late.end());
    return late;
}

}  // namespace mpisample::analysis
