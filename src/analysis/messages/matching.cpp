// Matches the receives of a trace with their sends. MPI's messages do not overtake each other, so the n-th receive on a
// channel (communicator and tag) from one peer gets that peer's n-th send on it. Unrecorded messages are counted, and
// keep both sides in step. A receive that began before its send has waited for a late sender:
//
//     wait = min(start of the send, end of the receive) - start of the receive

#include "analysis/messages/matching.hpp"

#include <algorithm>
#include <deque>
#include <optional>

namespace mpisample::analysis {
namespace {

/// The clocks of two ranks on one host agree to within this.
constexpr std::int64_t clock_tolerance_ns = 20'000;

/// One rank's sends to another, in the order in which they are received.
class SendQueue {
public:
    /// `sender` is null if that rank was not recorded.
    SendQueue(const MessageMatcher::Rank* sender, std::uint32_t receiver) : sender_(sender) {
        if (sender != nullptr) sends_.emplace(sender->sends, static_cast<std::int32_t>(receiver));
    }

    /// Goes on to the channel of a receive.
    void turn_to(const Endpoint& receive) {
        if (channel_ == receive.channel()) return;
        channel_ = receive.channel();
        used_ = 0;
        is_abandoned_ = !sends_;
        while (sends_ && sends_->front() != nullptr && sends_->front()->channel() < *channel_) sends_->pop();
    }

    void skip(std::uint64_t messages) { used_ += messages; }

    /// The send that matches a receive or a probe, or null. It is valid until the next call.
    const Endpoint* take(const Endpoint& receive, bool can_match) {
        const Endpoint* send = next();
        if (send != nullptr && (send->is_gap() || !sender_->can_match(*send))) send = nullptr;
        if (!can_match || (send != nullptr && !receive.inexact && send->bytes != receive.bytes)) {
            // The two sides are out of step, so every later pair on this channel would be wrong.
            is_abandoned_ = true;
            return nullptr;
        }
        if (receive.kind != Endpoint::Kind::probe) skip(1);
        return send;
    }

private:
    const Endpoint* next() {
        for (; !is_abandoned_; sends_->pop()) {
            const Endpoint* const send = sends_->front();
            if (send == nullptr || send->channel() != channel_) break;
            const std::uint64_t length = sender_->is_cancelled(*send) ? 0 : send->is_gap() ? send->bytes : 1;
            if (used_ < length) return send;
            used_ -= length;
        }
        return nullptr;
    }

    const MessageMatcher::Rank* sender_;
    std::optional<EndpointStore::Reader> sends_;
    std::optional<decltype(Endpoint().channel())> channel_;
    std::uint64_t used_ = 0;  ///< How many messages from the front of `sends_` have been received.
    bool is_abandoned_ = false;
};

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

void match_receives(const MessageMatcher::Rank& receiver, const RanksByNumber& ranks, MessageCounts& counts,
                    const std::function<void(const LateMessage&)>& add_late) {
    // A call that receives several messages waits only once, for the latest. A deque grows without copying itself.
    std::deque<LateMessage> latest_of_call;
    const auto add_wait = [&](std::uint32_t call, const LateMessage& late) {
        if (call == 0) return add_late(late);
        if (latest_of_call.size() <= call) latest_of_call.resize(std::size_t{call} + 1);
        LateMessage& latest = latest_of_call[call];
        if (latest.sender == nullptr || late.wait_ns > latest.wait_ns) latest = late;
    };
    for (const std::int32_t peer : receiver.receives.peers()) {
        const auto found = ranks.find(peer);
        const MessageMatcher::Rank* const sender = found != ranks.end() ? found->second : nullptr;
        SendQueue queue(sender, receiver.rank);
        for (EndpointStore::Reader receives(receiver.receives, peer); receives.front() != nullptr; receives.pop()) {
            const Endpoint& receive = *receives.front();
            queue.turn_to(receive);
            if (receive.is_gap()) {
                queue.skip(receive.bytes);
                continue;
            }
            const Endpoint* const send = queue.take(receive, receiver.can_match(receive));
            if (!receive.chosen) continue;
            if (receive.kind == Endpoint::Kind::message) count_receive(receive, send, counts);
            if (send == nullptr || send->start_ns <= receive.start_ns) continue;
            const std::int64_t wait_ns = std::min(send->start_ns, receive.end_ns) - receive.start_ns;
            add_wait(receive.call, {sender, send->place, receive.place, wait_ns});
        }
    }
    for (const LateMessage& late : latest_of_call) {
        if (late.sender != nullptr) add_late(late);
    }
}

}  // namespace mpisample::analysis
