// Adds up the messages of a rank's timeline over time.

#include <algorithm>

#include "base/clock.hpp"
#include "format/turn_meter.hpp"
#include "model/calls/read_counts.hpp"
#include "model/calls/tick_scale.hpp"

namespace mpisample::model {
namespace {

/// A list gets a new entry once it has grown by this much.
constexpr std::uint64_t least_step = 16;
constexpr std::int64_t longest_step_ns = 10 * base::ns_per_ms;

/// One thread's, with the counts that have yet to make a step.
class ThreadFlow {
public:
    void add_call(const format::mpi::Payload& payload, std::int64_t start_ns, std::int64_t end_ns,
                  std::uint32_t site_key) {
        using format::mpi::Kind;
        for (const format::mpi::Event& event : payload.events) {
            if (event.kind == Kind::skipped_posts) posted_ += event.bytes;
            if (event.kind == Kind::skipped_receives) receive(event.peer, event.bytes, start_ns);
            if (event.kind == Kind::skipped_sends)
                count(sent_, flow.sent, event.peer, {start_ns, event.bytes, static_cast<std::uint32_t>(event.tag)});
            if (event.kind == Kind::send) count(sent_, flow.sent, event.peer, {end_ns, 1, site_key});
            if (event.kind == Kind::receive) receive(event.peer, 1, end_ns);
            if (event.kind == Kind::cancelled) ++ended_;
            if (event.kind == Kind::receive_posted ||
                (event.kind == Kind::receive && !event.has(format::mpi::flag::nonblocking)))
                ++posted_;
        }
        // Each peer may have some receives that the timeline has not been told of.
        const std::uint64_t untold =
            has_gaps_ ? format::mpi::fewest_skipped_told * std::max<std::size_t>(1, received_.size()) : 0;
        has_gaps_ |= payload.turn.has(format::mpi::Turn::follows_gap);
        const MessageFlow::Moment now{end_ns, posted_, posted_ - std::min(posted_, ended_ + untold)};
        if (flow.moments.empty() || now.posted >= flow.moments.back().posted + least_step ||
            end_ns >= flow.moments.back().time_ns + longest_step_ns)
            flow.moments.push_back(now);
    }

    MessageFlow flow;

private:
    using Counts = std::map<std::uint32_t, std::uint64_t>;

    void receive(std::int32_t peer, std::uint64_t messages, std::int64_t time_ns) {
        ended_ += messages;
        count(received_, flow.received, peer, {time_ns, messages});
    }

    static void count(Counts& counts, std::map<std::uint32_t, std::vector<MessageFlow::Step>>& lists, std::int32_t peer,
                      MessageFlow::Step more) {
        if (peer < 0) return;
        more.count = counts[peer] += more.count;
        if (more.count < least_step) return;
        std::vector<MessageFlow::Step>& steps = lists[peer];
        if (steps.empty() || more.count >= steps.back().count + least_step) steps.push_back(more);
    }

    Counts sent_, received_;
    std::uint64_t posted_ = 0, ended_ = 0;
    bool has_gaps_ = false;
};

/// Turns two lists of growing counts into the list of their sums.
void add_steps(std::vector<MessageFlow::Step> more, std::vector<MessageFlow::Step>& steps) {
    for (std::vector<MessageFlow::Step>* list : {&more, &steps}) {
        for (std::size_t index = list->size(); index > 1; --index) (*list)[index - 1].count -= (*list)[index - 2].count;
    }
    steps.insert(steps.end(), more.begin(), more.end());
    std::ranges::stable_sort(steps, {}, &MessageFlow::Step::time_ns);
    for (std::size_t index = 1; index < steps.size(); ++index) steps[index].count += steps[index - 1].count;
}

}  // namespace

MessageFlow read_message_flow(format::Reader& reader, const RunFile& file) {
    const format::TraceSummary summary = format::read_trace_summary(reader);
    if (summary.clock.size() < 2) return {};
    const TickScale scale(summary.clock);
    std::map<format::ThreadId, ThreadFlow> threads;
    format::mpi::Payload payload;
    format::read_trace_timelines(reader, summary, [&](format::ThreadId id, const format::TimelineEntry& entry) {
        if (entry.payload.empty() || !format::mpi::decode(entry.payload, payload)) return;
        threads[id].add_call(payload, file.start_ns + scale.time_ns(entry.start_ticks),
                             file.start_ns + scale.time_ns(entry.end_ticks), site_key_of(summary, entry.path));
    });

    MessageFlow rank;
    std::size_t receivers = 0;
    for (auto& [id, thread] : threads) {
        for (auto& [peer, steps] : thread.flow.sent) add_steps(std::move(steps), rank.sent[peer]);
        for (auto& [peer, steps] : thread.flow.received) add_steps(std::move(steps), rank.received[peer]);
        if (thread.flow.moments.back().posted == 0) continue;
        rank.moments = std::move(thread.flow.moments);
        ++receivers;
    }
    // One thread's calls say nothing of how far the others have got.
    if (receivers > 1) rank.moments.clear();
    return rank;
}

}  // namespace mpisample::model
