// The findings on a rank's threads: too many for their CPUs, or kept from work by OpenMP.

#include <algorithm>

#include "analysis/findings/findings.hpp"

namespace mpisample::analysis {
namespace {

using Kind = Finding::Kind;

bool is_crowding(const Candidate& candidate) {
    return candidate.finding.kind == Kind::oversubscribed || candidate.finding.kind == Kind::shared_cpus;
}

void detect_crowded(const SampleEvidence& evidence, Kind kind, std::vector<Candidate>& candidates) {
    std::vector<Crowding> groups = evidence.costs.crowding;
    std::erase_if(groups,
                  [&](const Crowding& group) { return group.overfills_node != (kind == Kind::oversubscribed); });
    if (groups.empty()) return;
    std::vector<double> lengths(evidence.times.size());
    for (const Crowding& group : groups) {
        for (const std::size_t index : group.ranks) {
            // The main thread may be asleep while the others lack CPUs, so take the worst thread's share, as far as the
            // main thread was preempted or asleep.
            const RankCosts& costs = evidence.costs.ranks[index];
            const double share = std::ranges::max(costs.placement.threads, {}, &ThreadPlacement::waiting).waiting;
            const auto asleep = static_cast<double>(evidence.times[index].states.of(State::blocked));
            const auto own = static_cast<double>(evidence.times[index].preempted);
            lengths[index] = 1 + std::clamp(share * static_cast<double>(costs.work.working), own, own + asleep);
        }
    }
    Finding finding = evidence.finding_for(kind, lengths);
    finding.crowding = groups.front();
    finding.groups = groups.size();
    if (kind == Kind::shared_cpus) {
        // A rank that spins while its partner lacks their CPU has lost that time too.
        finding.estimate_gain(
            evidence.profile.amount(std::ranges::min(evidence.rank_burdens, {}, &RankBurdens::held_up).held_up));
    } else if (finding.crowding.threads == finding.crowding.ranks.size()) {
        finding.max_saving_s = 0;  // Fewer ranks would have the same work to do, on the same CPUs.
    }
    candidates.push_back({std::move(finding)});
}

void detect_loss(const SampleEvidence& evidence, Finding::Form form, double OpenmpLoss::*part,
                 std::vector<Candidate>& candidates) {
    const OpenmpSummary& openmp = evidence.openmp;
    std::vector<double> lengths;
    for (const RankTeams& rank : openmp.ranks) lengths.push_back(rank.loss.*part);
    const double worst = std::ranges::max(lengths);
    if (!evidence.is_notable(worst)) return;
    Finding finding = evidence.finding_for(Kind::openmp, lengths);
    finding.form = form;
    const RankTeams& teams = openmp.ranks[finding.ranks.front()];
    finding.threads = teams.threads;
    finding.calls = static_cast<double>(teams.regions_opened);

    const auto& [place, loss] =
        *std::ranges::max_element(openmp.losses, {}, [&](const auto& entry) { return entry.second.*part; });
    std::tie(finding.function, finding.caller) = place;
    finding.function_share = evidence.seconds(loss.*part) / finding.cost_s;
    finding.cost_s *= static_cast<double>(teams.threads);
    // If no thread has more work overall, the waiting is at locks, or the slowest thread varies. No remedy is sure to
    // end that, so no saving is promised.
    const bool is_uneven = form == Finding::Form::team_waiting && 2 * loss.uneven >= loss.waiting;
    if (is_uneven) finding.form = Finding::Form::uneven_team;
    if (is_uneven || form == Finding::Form::serial_code)
        finding.estimate_gain(finding.max_saving_s * finding.function_share *
                              (is_uneven ? loss.uneven / loss.waiting : 1));

    // A preempted thread keeps its team waiting too, so load may be the cause.
    const double load = teams.preempted;
    const bool may_be_load = form != Finding::Form::serial_code && teams.threads > 1 && 3 * load >= worst &&
                             !evidence.is_notable(worst - load);
    candidates.push_back({std::move(finding), std::nullopt, may_be_load});
}

}  // namespace

void detect_crowding(const SampleEvidence& evidence, std::vector<Candidate>& candidates) {
    detect_crowded(evidence, Kind::oversubscribed, candidates);
    detect_crowded(evidence, Kind::shared_cpus, candidates);
}

void detect_openmp(const SampleEvidence& evidence, std::vector<Candidate>& candidates) {
    // Threads that share a CPU wait for each other whatever the code does, and crowding is reported already.
    if (evidence.openmp.ranks.empty() || std::ranges::any_of(candidates, is_crowding)) return;
    detect_loss(evidence, Finding::Form::team_waiting, &OpenmpLoss::waiting, candidates);
    detect_loss(evidence, Finding::Form::serial_code, &OpenmpLoss::serial, candidates);
    detect_loss(evidence, Finding::Form::opening_regions, &OpenmpLoss::opening, candidates);
}

}  // namespace mpisample::analysis
