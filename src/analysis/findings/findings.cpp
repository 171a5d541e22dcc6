#include "analysis/findings/findings.hpp"

#include <algorithm>
#include <numeric>

#include "model/parallel.hpp"

namespace mpisample::analysis {
namespace {

constexpr std::array sample_detectors{detect_crowding,      detect_openmp,    detect_memory,
                                      detect_needless_work, detect_slow_work, detect_launching};
constexpr std::array detectors{detect_death,   detect_late_code, detect_lone_straggler, detect_late_progress,
                               detect_latency, detect_matching,  detect_slow_transport};

/// The most time that any rank was without a CPU. That can show up as any kind of delay inside MPI.
double load_s(const Evidence& evidence) {
    const std::uint64_t most = std::ranges::max(evidence.run.times, {}, &RankTimes::preempted).preempted;
    return evidence.run.seconds(static_cast<double>(most));
}

void add_if_notable(const Evidence& evidence, Candidate candidate, double least_share, std::vector<Candidate>& all) {
    const double least_s = evidence.run.seconds(evidence.least_notable(least_share));
    const double mean_cost_s = candidate.finding.cost_s / evidence.rank_count();
    candidate.may_be_load = load_could_explain(mean_cost_s, load_s(evidence), least_s);
    if (mean_cost_s >= least_s) all.push_back(std::move(candidate));
}

/// Whether load may have hidden late progress. That is recognised by a call ending soon after its partner returns to
/// MPI. A preempted rank ends the call late, and all of it is then taken for transfer.
bool could_transfer_hide_waits(const Evidence& evidence) {
    double transfer_s = 0;
    for (const RankTimes& times : evidence.run.times)
        transfer_s += evidence.run.profile.amount(times.states.of(State::mpi_transfer)) / evidence.rank_count();
    return transfer_s >= notable_share * evidence.elapsed_s() && load_s(evidence) >= transfer_s;
}

/// Nothing is predicted with --region, since its samples do not tell what share of a stretch they are.
void predict_fixes(const ReplayedRun& run, std::vector<Candidate>& candidates, Findings& findings) {
    if (!run.has_calls() || !run.profile.selection.region.empty()) return;
    const Predictor predictor(run);
    model::for_each_index(candidates.size() + 1, run.profile.selection.jobs, "predicting",
                          [&](std::size_t index, unsigned) {
                              if (index == candidates.size()) {
                                  findings.ideal_network = predictor.predict({.network = Scenario::Network::ideal});
                              } else if (const std::optional<Scenario>& fix = candidates[index].fix) {
                                  const Prediction gain = predictor.predict(*fix);
                                  candidates[index].finding.gain = {std::max(0.0, gain.saves_s), gain.error_s};
                              }
                          });
}

}  // namespace

double Evidence::elapsed_s() const {
    return run.profile.elapsed_s();
}

double Evidence::least_notable(double share) const {
    return std::max(notable_periods, share * elapsed_s() / run.seconds(1));
}

bool SampleEvidence::is_notable(double length) const {
    constexpr double shortest_s = 0.1;
    return length >= notable_periods &&
           seconds(length) >= std::max(shortest_s, 2 * notable_share * profile.elapsed_s());
}

Finding SampleEvidence::finding_for(Finding::Kind kind, const std::vector<double>& lengths) const {
    Finding finding{kind, std::nullopt, seconds(std::accumulate(lengths.begin(), lengths.end(), 0.0))};
    finding.ranks = leading_ranks(lengths);
    for (const std::size_t rank : finding.ranks)
        finding.late_s += seconds(lengths[rank]) / static_cast<double>(finding.ranks.size());
    finding.max_saving_s = seconds(shortening(times, lengths));
    return finding;
}

double shortening(std::span<const RankTimes> times, const std::vector<double>& lengths) {
    std::uint64_t longest = 0;
    for (const RankTimes& rank : times) longest = std::max(longest, rank.states.total());
    double saved = std::ranges::max(lengths);
    for (std::size_t rank = 0; rank < times.size(); ++rank) {
        const std::uint64_t slack =
            times[rank].states.of(State::mpi_wait) + times[rank].finalizing + longest - times[rank].states.total();
        saved = std::min(saved, lengths[rank] + static_cast<double>(slack));
    }
    return saved;
}

bool load_could_explain(double cost, double load, double least) {
    return cost - load < least && 3 * load >= cost;
}

std::vector<std::size_t> leading_ranks(const std::vector<double>& amounts) {
    const double largest = std::ranges::max(amounts);
    std::vector<std::size_t> ranks;
    for (std::size_t index = 0; index < amounts.size(); ++index) {
        if (amounts[index] > 0 && 5 * amounts[index] >= largest) ranks.push_back(index);
    }
    std::ranges::stable_sort(ranks, std::greater<>{}, [&](std::size_t index) { return amounts[index]; });
    return ranks;
}

void detect_death(const Evidence& evidence, std::vector<Candidate>& candidates) {
    if (!evidence.hang || !evidence.hang->died) return;
    const std::size_t died = *evidence.hang->died;
    const std::vector<model::Rank>& ranks = evidence.run.profile.ranks;
    Finding finding{Finding::Kind::rank_died, std::nullopt, 0, evidence.hang->positions[died].function, "", {died}};
    for (const model::Rank& rank : ranks)
        finding.cost_s += static_cast<double>(std::max<std::int64_t>(0, rank.end_ns - ranks[died].end_ns)) * 1e-9;
    candidates.push_back({std::move(finding)});
}

void detect_late_progress(const Evidence& evidence, std::vector<Candidate>& candidates) {
    const ReplayedRun& run = evidence.run;
    std::map<Path, double> by_path;
    std::vector<double> by_rank(run.times.size());
    Finding finding{Finding::Kind::late_progress};
    for (const Cause& cause : evidence.blame.causes) {
        if (cause.sort != Cause::Sort::late_progress) continue;
        by_path[CodePaths::path_of(cause.place)] += cause.periods;
        by_rank[cause.rank] += cause.periods;
        finding.cost_s += run.seconds(cause.periods);
        if (CodePaths::activity_of(cause.place) == CodePaths::Activity::blocked)
            finding.blocked_s += run.seconds(cause.periods);
    }
    if (by_path.empty()) return;
    std::map<std::uint16_t, double> by_call;
    for (const Delay& delay : evidence.blame.delays) {
        const Turn& turn = run.replay.turns[delay.waiter];
        if (turn.has(Turn::late_progress)) by_call[turn.call] += delay.cost_ns;
    }
    const Path path = largest_key(by_path);
    finding.function = run.paths->name(path);
    finding.caller = run.paths->name(run.paths->caller_of(path));
    finding.ranks = leading_ranks(by_rank);
    finding.call = run.replay.calls[largest_key(by_call)];
    add_if_notable(evidence, {std::move(finding), Scenario{.makes_progress = true}}, notable_share, candidates);
}

void detect_latency(const Evidence& evidence, std::vector<Candidate>& candidates) {
    const ReplayedRun& run = evidence.run;
    Finding finding{Finding::Kind::latency};
    std::map<std::uint16_t, double> by_call;
    std::map<Path, double> by_path;
    std::vector<double> by_rank(run.times.size());
    for (const Lane& lane : run.replay.lanes) {
        std::map<std::uint32_t, std::pair<TurnId, double>> by_class;
        for (TurnId id = lane.first + 1; id < lane.end && lane.stands_for_rank; ++id) {
            const Turn& turn = run.replay.turns[id];
            if (!turn.is_bound_by_latency()) continue;
            const double seconds = turn.weight * static_cast<double>(turn.transfer_ns()) * 1e-9;
            by_rank[lane.rank] += seconds;
            finding.calls += turn.weight / evidence.rank_count();
            if (run.class_mixes(lane.rank) == nullptr) continue;
            by_call[turn.call] += seconds;
            by_class.try_emplace(turn.turn_class, id, 0).first->second.second += seconds;
        }
        for (const auto& [turn_class, entry] : by_class) {
            const Mix* const mix =
                run.class_mixes(lane.rank)->of_call(turn_class, run.replay.turns[entry.first].end_ns);
            for (const auto& [place, share] : mix != nullptr ? mix->parts : std::vector<Mix::Part>()) {
                const Path path = CodePaths::path_of(place);
                if (run.paths->is_mpi_call(path)) by_path[path] += share * entry.second;
            }
        }
    }
    if (by_call.empty()) return;
    for (const double seconds : by_rank) finding.cost_s += seconds;
    finding.ranks = leading_ranks(by_rank);
    finding.call = run.replay.calls[largest_key(by_call)];
    if (!by_path.empty()) {
        const Path call = largest_key(by_path), path = run.paths->caller_of(call);
        finding.call = run.paths->name(call);
        finding.function = run.paths->name(path);
        finding.caller = run.paths->name(run.paths->caller_of(path));
    }
    // Every job pays some latency, so the threshold is doubled.
    add_if_notable(evidence, {std::move(finding), Scenario{.network = Scenario::Network::without_latency}},
                   2 * notable_share, candidates);
}

Findings make_findings(const SampleEvidence& samples, const Evidence* replayed) {
    std::vector<Candidate> candidates;
    if (replayed != nullptr) {
        for (const auto detect : detectors) detect(*replayed, candidates);
        for (Candidate& one : candidates) one.finding.max_saving_s = one.finding.cost_s / replayed->rank_count();
    }
    for (const auto detect : sample_detectors) detect(samples, candidates);
    Findings findings;
    findings.is_hidden_by_load = std::erase_if(candidates, [](const Candidate& one) { return one.may_be_load; }) != 0;
    if (replayed != nullptr) {
        findings.is_hidden_by_load |= could_transfer_hide_waits(*replayed);
        predict_fixes(replayed->run, candidates, findings);
    }
    for (Candidate& candidate : candidates) findings.list.push_back(std::move(candidate.finding));
    // Vectorising may gain anything from nothing to most of a loop's time, so a scalar loop always comes last.
    std::ranges::stable_sort(findings.list, std::greater<>{}, [](const Finding& finding) {
        return std::tuple(finding.kind == Finding::Kind::rank_died, finding.kind != Finding::Kind::scalar_loop,
                          finding.gain ? finding.gain->saves_s : finding.max_saving_s, finding.cost_s);
    });
    if (replayed != nullptr) findings.phases = find_phases(*replayed, findings.list);
    return findings;
}

}  // namespace mpisample::analysis
