// The findings whose cause lies in how MPI is used or set up, and not in who is late.

#include <algorithm>
#include <numeric>

#include "analysis/findings/findings.hpp"
#include "analysis/mpi_state/mechanisms.hpp"
#include "analysis/mpi_state/rules.hpp"
#include "format/metric_names.hpp"

namespace mpisample::analysis {
namespace {

/// The time that may be spent searching MPI's match queues. It includes unclassified MPI time, since no rule recognises
/// the search in a stripped library.
double searching(const RankTimes& times) {
    return static_cast<double>(times.states.of(State::mpi_match) + times.states.of(State::mpi_other) -
                               times.start_and_end);
}

/// The MPI call in which a rank has worked longest, or 0.
Path busiest_call(const ReplayedRun& run, std::size_t rank) {
    Mix::Part busiest;
    for (const Mix::Part& part : run.work[rank].own.parts) {
        if (run.ends_turns(CodePaths::path_of(part.place)) && part.share > busiest.share) busiest = part;
    }
    return CodePaths::path_of(busiest.place);
}

void name_call(const ReplayedRun& run, Finding& finding) {
    const Path call = busiest_call(run, finding.ranks.front()), path = run.paths->caller_of(call);
    finding.call = run.paths->name(call);
    finding.function = run.paths->name(path);
    finding.caller = run.paths->name(run.paths->caller_of(path));
}

/// Removes the candidates that would report the same time again, with a remedy that misses its cause.
void drop_symptoms(const Finding& cause, std::vector<Candidate>& candidates) {
    std::erase_if(candidates, [&](const Candidate& one) {
        return one.finding.kind == Finding::Kind::latency || one.finding.function == cause.call;
    });
}

std::string fast_network_of(const Profile& profile) {
    for (const format::Metric& metric : profile.metrics) {
        if (metric.name.starts_with(format::names::fast_network))
            return metric.name.substr(format::names::fast_network.size());
    }
    return "";
}

}  // namespace

void detect_matching(const Evidence& evidence, std::vector<Candidate>& candidates) {
    const ReplayedRun& run = evidence.run;
    const double notable = evidence.least_notable(2 * notable_share);
    if (std::ranges::none_of(run.times, [&](const RankTimes& times) { return searching(times) >= notable; })) return;
    Finding finding{Finding::Kind::matching};
    std::vector<double> by_rank(run.times.size());
    double most = 0;
    for (MatchQueues& queues : find_match_queues(run.profile)) {
        const auto index = run.profile.index_of_rank(queues.rank).value_or(0);
        const double periods = by_rank[index] = searching(run.times[index]);
        finding.cost_s += run.seconds(periods);
        if (periods > most) most = periods, finding.queues = std::move(queues);
    }
    if (most < notable) return;
    finding.ranks = leading_ranks(by_rank);
    finding.late_s = run.seconds(most);
    name_call(run, finding);
    finding.estimate_gain(run.seconds(shortening(run.times, by_rank)));
    drop_symptoms(finding, candidates);
    candidates.push_back({std::move(finding)});
}

void detect_slow_transport(const Evidence& evidence, std::vector<Candidate>& candidates) {
    const ReplayedRun& run = evidence.run;
    const std::vector<TransportCost> transports = find_mechanisms(run.profile, run.mpi).transports;
    const auto tcp = std::ranges::find(transports, rules::tcp, &TransportCost::name);
    if (tcp == transports.end()) return;
    Finding finding{Finding::Kind::slow_transport, std::nullopt, run.seconds(static_cast<double>(tcp->moving))};
    if (finding.cost_s / evidence.rank_count() < run.seconds(evidence.least_notable(notable_share))) return;

    std::map<std::string_view, int> ranks_on;
    for (const model::Rank& rank : run.profile.ranks) ++ranks_on[rank.host];
    const bool is_whole_job = run.profile.ranks.size() == run.profile.run.header.world_size;
    const bool uses_memory =
        std::ranges::any_of(transports, [](const TransportCost& one) { return one.name.starts_with("shared memory"); });
    const bool is_within_hosts =
        (ranks_on.size() == 1 && is_whole_job) || (ranks_on.size() < run.times.size() && !uses_memory && is_whole_job);
    if (!is_within_hosts) finding.faster_network = fast_network_of(run.profile);
    if (!is_within_hosts && finding.faster_network.empty()) return;
    std::vector<double> by_rank;
    by_rank.reserve(run.times.size());
    for (const RankTimes& times : run.times)
        by_rank.push_back(1 + static_cast<double>(times.states.of(State::mpi_transfer)));
    finding.ranks = leading_ranks(by_rank);
    name_call(run, finding);
    drop_symptoms(finding, candidates);
    candidates.push_back({std::move(finding), Scenario{.network = Scenario::Network::ideal}});
}

}  // namespace mpisample::analysis
