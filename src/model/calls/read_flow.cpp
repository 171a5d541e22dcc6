// Adds up the messages of a rank's timeline over time.

#include <algorithm>

#include "base/clock.hpp"
#include "format/turn_meter.hpp"
#include "model/calls/read_counts.hpp"
#include "model/calls/tick_scale.hpp"

namespace mpisample::model {
namespace {

constexpr std::int64_t longest_step_ns = 10 * base::ns_per_ms;

/// The messages to one peer, or from one. Its list gets a new step once they have grown by `least_step`.
class PeerFlow {
public:
    void add(const MessageFlow::Step& more, std::vector<MessageFlow::Step>& steps) {
        const std::uint64_t listed = steps.empty() ? 0 : steps.back().count;
        if (next_.count == listed) next_ = {0, listed, more.since_ns, more.site_key, more.site_key};
        if (more.site_key != next_.site_key) next_.other_site_key = more.site_key;
        next_.time_ns = more.time_ns;
        next_.count += more.count;
        if (next_.count >= listed + MessageFlow::least_step) steps.push_back(next_);
    }

private:
    MessageFlow::Step next_;
};

class ThreadFlow {
public:
    void add_call(const format::mpi::Payload& payload, std::int64_t start_ns, std::int64_t end_ns,
                  std::uint32_t site_key) {
        using format::mpi::Kind;
        std::uint64_t own_posts = 0;
        for (const format::mpi::Event& event : payload.events) {
            if (event.kind == Kind::skipped_posts) posted_ += event.bytes;
            if (event.kind == Kind::skipped_cancels) posted_ -= std::min(posted_, event.bytes);
            if (event.cancels_receive() && posted_ > 0) --posted_;
            if (event.posts_receive()) ++own_posts;
            if (event.peer < 0) continue;
            const auto send = [&](const MessageFlow::Step& more) {
                sent_[event.peer].add(more, flow.sent[event.peer]);
            };
            const auto receive = [&](const MessageFlow::Step& more) {
                received_[event.peer].add(more, flow.received[event.peer]);
            };
            if (event.kind == Kind::skipped_receives) receive({start_ns, event.bytes});
            if (event.kind == Kind::receive) receive({end_ns, 1});
            if (event.kind == Kind::skipped_sends)
                send({start_ns, event.bytes, last_end_ns_, static_cast<std::uint32_t>(event.tag)});
            if (event.kind == Kind::send) send({end_ns, 1, start_ns, site_key});
        }
        last_end_ns_ = end_ns;
        const MessageFlow::Moment now{start_ns, end_ns, posted_, posted_ + own_posts};
        posted_ = now.posted;
        if (flow.moments.empty() || now.posted >= flow.moments.back().posted + MessageFlow::least_step ||
            now.posted < flow.moments.back().posted || end_ns >= flow.moments.back().end_ns + longest_step_ns)
            flow.moments.push_back(now);
    }

    MessageFlow flow;

private:
    std::map<std::uint32_t, PeerFlow> sent_, received_;
    std::uint64_t posted_ = 0;
    std::int64_t last_end_ns_ = 0;
};

/// Merges two step functions of cumulative counts, so that `steps` becomes their sum.
void add_steps(std::vector<MessageFlow::Step> more, std::vector<MessageFlow::Step>& steps) {
    for (std::vector<MessageFlow::Step>* list : {&more, &steps}) {
        for (std::size_t index = list->size(); index > 1; --index) (*list)[index - 1].count -= (*list)[index - 2].count;
    }
    steps.insert(steps.end(), more.begin(), more.end());
    std::ranges::stable_sort(steps, {}, &MessageFlow::Step::time_ns);
    for (std::size_t index = 1; index < steps.size(); ++index) steps[index].count += steps[index - 1].count;
}

void add_steps(const MessageFlow::StepsByPeer& more, MessageFlow::StepsByPeer& lists) {
    for (const auto& [peer, steps] : more) {
        if (!steps.empty()) add_steps(steps, lists[peer]);
    }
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
        add_steps(thread.flow.sent, rank.sent);
        add_steps(thread.flow.received, rank.received);
        if (std::ranges::max(thread.flow.moments, {}, &MessageFlow::Moment::posted).posted == 0) continue;
        rank.moments = std::move(thread.flow.moments);
        ++receivers;
    }
    // If several threads post receives, no thread's moments give the count of the whole rank.
    if (receivers > 1) rank.moments.clear();
    return rank;
}

}  // namespace mpisample::model
