#include "analysis/messages/queues.hpp"

#include <algorithm>

#include "base/clock.hpp"

namespace mpisample::analysis {
namespace {

using Steps = std::vector<model::MessageFlow::Step>;

struct Inflow {
    std::uint32_t sender = 0;
    const Steps* steps = nullptr;
    std::int64_t margin_ns = 0;
};

model::MessageFlow::Step step_at(const Steps& steps, std::int64_t time_ns) {
    const auto later = std::ranges::upper_bound(steps, time_ns, {}, &model::MessageFlow::Step::time_ns);
    return later != steps.begin() ? later[-1] : model::MessageFlow::Step();
}

void find_main_sender(const model::MessageFlow& flow, std::span<const Inflow> inflows, MatchQueues& queues) {
    const std::int64_t time_ns = queues.most_unexpected.time_ns;
    for (const Inflow& inflow : inflows) {
        const model::MessageFlow::Step sent = step_at(*inflow.steps, time_ns - inflow.margin_ns);
        const auto steps = flow.received.find(inflow.sender);
        const std::uint64_t received = steps != flow.received.end() ? step_at(steps->second, time_ns).count : 0;
        if (sent.count <= received + queues.from_sender) continue;
        queues.sender = inflow.sender;
        queues.from_sender = sent.count - received;
        queues.send_site_key = sent.site_key;
    }
    queues.from_sender = std::min(queues.from_sender, queues.most_unexpected.unexpected);
}

MatchQueues follow_queues(const model::MessageFlow& flow, std::span<const Inflow> inflows, model::TimeSpan span) {
    constexpr std::int64_t parts = 128;
    std::vector<std::pair<std::int64_t, std::uint64_t>> arrivals;
    for (const Inflow& inflow : inflows) {
        std::uint64_t before = 0;
        for (const auto& step : *inflow.steps)
            arrivals.emplace_back(step.time_ns + inflow.margin_ns, step.count - std::exchange(before, step.count));
    }
    std::ranges::sort(arrivals);

    MatchQueues queues;
    const std::int64_t part_ns = (span.to_ns - span.from_ns) / parts + 1;
    std::uint64_t sent = 0;
    auto arrival = arrivals.begin();
    for (const auto& [time_ns, posted, open] : flow.moments) {
        for (; arrival != arrivals.end() && arrival->first <= time_ns; ++arrival) sent += arrival->second;
        if (time_ns < span.from_ns || time_ns > span.to_ns) continue;
        const MatchQueues::Depth now{time_ns, sent - std::min(sent, posted), open};
        if (now.unexpected > queues.most_unexpected.unexpected) queues.most_unexpected = now;
        if (now.posted > queues.most_posted.posted) queues.most_posted = now;
        if (queues.over_time.empty() || time_ns >= queues.over_time.back().time_ns + part_ns)
            queues.over_time.push_back(now);
        MatchQueues::Depth& part = queues.over_time.back();
        part = {part.time_ns, std::max(part.unexpected, now.unexpected), std::max(part.posted, now.posted)};
    }
    find_main_sender(flow, inflows, queues);
    return queues;
}

}  // namespace

std::vector<MatchQueues> find_match_queues(const model::Profile& profile) {
    // Searching fewer than this takes less time than a message does.
    constexpr std::uint64_t least_depth = 100;
    constexpr std::int64_t skew_of_hosts_ns = 10 * base::ns_per_ms;
    std::vector<model::MessageFlow> flows(profile.ranks.size());
    profile.for_each_rank("reading queues", [&](std::size_t index, model::RankReader& rank, unsigned) {
        flows[index] = rank.message_flow();
    });
    std::vector<std::vector<Inflow>> inflows(flows.size());
    for (std::size_t index = 0; index < flows.size(); ++index) {
        const model::Rank& sender = profile.ranks[index];
        for (const auto& [peer, steps] : flows[index].sent) {
            const auto receiver = std::ranges::lower_bound(profile.ranks, peer, {}, &model::Rank::rank);
            if (receiver == profile.ranks.end() || receiver->rank != peer) continue;
            inflows[receiver - profile.ranks.begin()].push_back(
                {sender.rank, &steps, receiver->host == sender.host ? 0 : skew_of_hosts_ns});
        }
    }
    const auto depth = [](const MatchQueues& one) {
        return std::max(one.most_unexpected.unexpected, one.most_posted.posted);
    };
    const model::TimeSpan span = model::time_span(profile);
    std::vector<MatchQueues> all;
    for (std::size_t index = 0; index < flows.size(); ++index) {
        MatchQueues queues = follow_queues(flows[index], inflows[index], span);
        queues.rank = profile.ranks[index].rank;
        if (depth(queues) >= least_depth) all.push_back(std::move(queues));
    }
    std::ranges::stable_sort(all, std::greater<>{}, depth);
    return all;
}

}  // namespace mpisample::analysis
