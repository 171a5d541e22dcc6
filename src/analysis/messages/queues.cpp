#include "analysis/messages/queues.hpp"

#include <algorithm>
#include <map>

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

/// The two sites that made most of a peer's last `backlog` sends. Which sends are still unreceived is not known, so the
/// latest are assumed.
std::vector<std::uint32_t> main_send_sites(const Steps& steps, std::uint64_t sent, std::uint64_t backlog) {
    std::map<std::uint32_t, std::uint64_t> sends;
    std::uint64_t before = 0;
    for (const model::MessageFlow::Step& step : steps) {
        const std::uint64_t more = step.count - std::exchange(before, step.count);
        if (step.count > sent || step.count + backlog <= sent) continue;
        for (const std::uint32_t site : {step.site_key, step.other_site_key}) sends[site] += more;
    }
    std::vector<std::uint32_t> sites;
    sites.reserve(sends.size());
    for (const auto& [site, count] : sends) sites.push_back(site);
    std::ranges::stable_sort(sites, std::greater{}, [&](std::uint32_t site) { return sends[site]; });
    sites.resize(std::min<std::size_t>(sites.size(), 2));
    return sites;
}

void find_main_sender(const model::MessageFlow& flow, std::span<const Inflow> inflows, MatchQueues& queues) {
    const std::int64_t time_ns = queues.most_unexpected.time_ns;
    for (const Inflow& inflow : inflows) {
        const std::uint64_t sent = step_at(*inflow.steps, time_ns - inflow.margin_ns).count;
        const auto steps = flow.received.find(inflow.sender);
        const std::uint64_t received = steps != flow.received.end() ? step_at(steps->second, time_ns).count : 0;
        if (sent <= received + queues.from_sender) continue;
        queues.sender = inflow.sender;
        queues.from_sender = sent - received;
        queues.send_site_keys = main_send_sites(*inflow.steps, sent, queues.from_sender);
    }
    queues.from_sender = std::min(queues.from_sender, queues.most_unexpected.unexpected);
}

/// The number of messages that all senders have sent to a rank by a given time. The times passed to at() must not
/// decrease.
class SentSoFar {
public:
    /// `time_of` gives the time from which a step counts.
    template <typename TimeOf>
    SentSoFar(std::span<const Inflow> inflows, TimeOf time_of) {
        for (const Inflow& inflow : inflows) {
            std::uint64_t before = 0;
            for (const auto& step : *inflow.steps)
                steps_.emplace_back(time_of(step, inflow.margin_ns), step.count - std::exchange(before, step.count));
            total += before;
        }
        std::ranges::sort(steps_);
    }

    std::uint64_t at(std::int64_t time_ns) {
        for (; next_ < steps_.size() && steps_[next_].first <= time_ns; ++next_) sum_ += steps_[next_].second;
        return sum_;
    }

    std::uint64_t total = 0;

private:
    std::vector<std::pair<std::int64_t, std::uint64_t>> steps_;
    std::size_t next_ = 0;
    std::uint64_t sum_ = 0;
};

MatchQueues follow_queues(const model::MessageFlow& flow, std::span<const Inflow> inflows, model::TimeSpan span) {
    constexpr std::int64_t parts = 128;
    const auto excess = [](std::uint64_t more, std::uint64_t less) { return more - std::min(more, less); };
    if (flow.moments.empty()) return {};
    SentSoFar at_least(inflows, [](const auto& step, std::int64_t margin_ns) { return step.time_ns + margin_ns; });
    SentSoFar at_most(inflows, [](const auto& step, std::int64_t margin_ns) { return step.since_ns - margin_ns; });
    // Messages that no sender's steps account for may have come at any time.
    const std::uint64_t untimed =
        excess(flow.moments.back().posted, at_most.total) + inflows.size() * model::MessageFlow::most_untold;

    MatchQueues queues;
    const std::int64_t part_ns = (span.to_ns - span.from_ns) / parts + 1;
    for (const auto& [start_ns, time_ns, posted_before, posted] : flow.moments) {
        if (time_ns < span.from_ns || time_ns > span.to_ns) continue;
        const MatchQueues::Depth now{time_ns, excess(at_least.at(time_ns), posted),
                                     excess(posted_before, at_most.at(start_ns) + untimed)};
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
    // Searching a shorter queue takes less time than sending a message.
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
            const std::optional<std::size_t> receiver = profile.index_of_rank(peer);
            if (!receiver) continue;
            inflows[*receiver].push_back(
                {sender.rank, &steps, profile.ranks[*receiver].host == sender.host ? 0 : skew_of_hosts_ns});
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
