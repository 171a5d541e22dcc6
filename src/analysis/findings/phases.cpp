// Divides the run into phases, by which ranks are late.
//
// The run is cut into 64 parts. In each, a rank is a straggler if the waiting that it causes is at least 5% of that
// time, a fifth of what the worst rank causes, and clearly more than its own waiting. By the last rule, ranks that
// rapidly take turns at being late are no stragglers. Neighbouring parts are then merged, the most similar first, until
// the difference at every remaining border is beyond chance.

#include <algorithm>
#include <cmath>
#include <iterator>

#include "analysis/findings/findings.hpp"

namespace mpisample::analysis {
namespace {

constexpr std::int64_t part_count = 64;

struct PhaseDraft {
    std::size_t first = 0, end = 0;      ///< Its range of parts.
    std::vector<double> caused, waited;  ///< By rank, in nanoseconds.
    std::vector<std::size_t> stragglers{};
    double caused_ns = 0;  ///< By the stragglers.

    double length() const { return static_cast<double>(end - first); }
    double lead_in_a_part(std::size_t rank) const { return (caused[rank] - waited[rank]) / length(); }

    void find_stragglers(const TimeBins& parts) {
        stragglers.clear();
        caused_ns = 0;
        const double least_ns = notable_share * length() * static_cast<double>(parts.length_ns);
        for (const std::size_t rank : leading_ranks(caused)) {
            if (caused[rank] < std::max(least_ns, std::min(2 * waited[rank], waited[rank] + 2 * least_ns))) continue;
            stragglers.push_back(rank);
            caused_ns += caused[rank];
        }
        std::ranges::sort(stragglers);
    }

    void take_in(const PhaseDraft& next) {
        end = next.end;
        caused_ns += next.caused_ns;
        std::ranges::transform(caused, next.caused, caused.begin(), std::plus<>{});
        std::ranges::transform(waited, next.waited, waited.begin(), std::plus<>{});
    }
};

/// Which of a rank's delays count towards making it a straggler. If a finding names it only for stalls, its other
/// delays are taken for noise.
enum class CountedDelays : std::uint8_t { none, stalls, all_delays };

std::vector<PhaseDraft> draft_phases(const Evidence& evidence, const std::vector<CountedDelays>& counted,
                                     const TimeBins& parts) {
    const Replay& replay = evidence.run.replay;
    std::vector<std::vector<double>> caused(parts.count, std::vector<double>(counted.size())), waited = caused;
    for (std::size_t index = 0; index < evidence.blame.delays.size(); ++index) {
        const Delay& delay = evidence.blame.delays[index];
        const TurnId late = replay.turns[delay.waiter].cause;
        const std::uint32_t rank = replay.lane_of(late).rank;
        if (counted[rank] < (evidence.blame.is_stall[index] ? CountedDelays::stalls : CountedDelays::all_delays))
            continue;
        const std::int64_t arrival_ns = replay.turns[late].start_ns;
        parts.spread(replay.extent(delay.waiter, {arrival_ns - std::llround(delay.interval_ns), arrival_ns}),
                     [&](std::size_t part, double share) { caused[part][rank] += share * delay.cost_ns; });
    }
    for (const Lane& lane : replay.lanes) {
        for (TurnId id = lane.first; counted[lane.rank] != CountedDelays::none && id < lane.end; ++id) {
            const Turn& turn = replay.turns[id];
            if (turn.wait_ns == 0) continue;
            parts.spread(
                replay.extent(id, {turn.start_ns, turn.start_ns + turn.wait_ns}),
                [&](std::size_t part, double share) { waited[part][lane.rank] += share * replay.counted_wait_ns(id); });
        }
    }
    std::vector<PhaseDraft> drafts;
    for (std::size_t part = 0; part < parts.count; ++part) {
        drafts.push_back({part, part + 1, std::move(caused[part]), std::move(waited[part])});
        drafts.back().find_stragglers(parts);
    }
    return drafts;
}

/// Merges neighbours until they differ significantly. A rank's *lead* is the waiting that it causes less its own, per
/// part. Its variance is estimated from successive differences, as sum(step^2) / (2 (parts - 1)), which a few real
/// changes of phase hardly affect. A border stays if some rank that is a straggler on only one side has
///
///     |lead on one side - lead on the other| >= 4 sqrt(variance * (1 / parts on one side + 1 / parts on the other)).
void join_alike(std::vector<PhaseDraft>& drafts, const TimeBins& parts) {
    constexpr double standard_errors = 4;
    std::vector<double> variances(drafts.front().caused.size());
    for (std::size_t part = 1; part < drafts.size(); ++part) {
        for (std::size_t rank = 0; rank < variances.size(); ++rank) {
            const double step = drafts[part].lead_in_a_part(rank) - drafts[part - 1].lead_in_a_part(rank);
            variances[rank] += step * step / (2 * static_cast<double>(drafts.size() - 1));
        }
    }
    const auto contrast = [&](const PhaseDraft& one, const PhaseDraft& next) {
        std::vector<std::size_t> changed;
        std::ranges::set_symmetric_difference(one.stragglers, next.stragglers, std::back_inserter(changed));
        double most = 0;
        for (const std::size_t rank : changed) {
            const double error = std::sqrt(variances[rank] * (1 / one.length() + 1 / next.length())) + 1;
            most = std::max(most, std::abs(one.lead_in_a_part(rank) - next.lead_in_a_part(rank)) / error);
        }
        return most;
    };
    while (drafts.size() > 1) {
        std::vector<double> contrasts(drafts.size() - 1);
        std::transform(drafts.begin(), drafts.end() - 1, drafts.begin() + 1, contrasts.begin(), contrast);
        const auto weakest = std::ranges::min_element(contrasts);
        if (*weakest >= standard_errors) return;
        const auto draft = drafts.begin() + (weakest - contrasts.begin());
        draft->take_in(draft[1]);
        draft->find_stragglers(parts);
        drafts.erase(draft + 1);
    }
}

void join_equal(std::vector<PhaseDraft>& drafts) {
    std::vector<PhaseDraft> joined;
    for (PhaseDraft& draft : drafts) {
        if (joined.empty() || joined.back().stragglers != draft.stragglers) {
            joined.push_back(std::move(draft));
        } else {
            joined.back().take_in(draft);
        }
    }
    drafts = std::move(joined);
}

/// A short phase with little blame is only the transition between two others, or noise. It joins its longer neighbour.
void absorb_short(std::vector<PhaseDraft>& drafts) {
    double all_ns = 0;
    for (const PhaseDraft& draft : drafts) all_ns += draft.caused_ns;
    const auto is_minor = [&](const PhaseDraft& draft) { return draft.length() < 4 && 10 * draft.caused_ns <= all_ns; };
    for (join_equal(drafts); drafts.size() > 1; join_equal(drafts)) {
        const auto minor = std::ranges::min_element(
            drafts, {}, [&](const PhaseDraft& draft) { return std::pair(!is_minor(draft), draft.length()); });
        if (!is_minor(*minor)) return;
        const bool goes_back =
            minor + 1 == drafts.end() || (minor != drafts.begin() && minor[-1].length() >= minor[1].length());
        minor->stragglers = minor[goes_back ? -1 : 1].stragglers;
    }
}

/// From the first rank's return from MPI_Init to the last one's call of MPI_Finalize.
model::TimeSpan working_span(const Replay& replay, model::TimeSpan whole) {
    std::int64_t from_ns = INT64_MAX, to_ns = INT64_MIN;
    for (const Turn& turn : replay.turns) {
        if (turn.has(Turn::starts_mpi)) from_ns = std::min(from_ns, turn.end_ns);
        if (turn.has(Turn::ends_mpi)) to_ns = std::max(to_ns, turn.start_ns);
    }
    const model::TimeSpan inner{from_ns < whole.to_ns ? std::max(from_ns, whole.from_ns) : whole.from_ns,
                                to_ns > whole.from_ns ? std::min(to_ns, whole.to_ns) : whole.to_ns};
    return inner.from_ns < inner.to_ns ? inner : whole;
}

}  // namespace

std::vector<Phase> find_phases(const Evidence& evidence, std::span<const Finding> findings) {
    const model::TimeSpan whole = model::time_span(evidence.run.profile);
    std::vector<CountedDelays> counted(evidence.run.times.size());
    std::vector<std::size_t> named;
    for (const Finding& finding : findings) {
        if (finding.kind != Finding::Kind::imbalance) continue;
        for (const std::size_t rank : finding.ranks) {
            counted[rank] =
                std::max(counted[rank], finding.is_stall ? CountedDelays::stalls : CountedDelays::all_delays);
            named.push_back(rank);
        }
    }
    if (named.empty() || !evidence.blame.knows_causes) return {{whole, named}};

    const TimeBins parts(working_span(evidence.run.replay, whole), part_count);
    std::vector<PhaseDraft> drafts = draft_phases(evidence, counted, parts);
    join_alike(drafts, parts);
    absorb_short(drafts);
    std::vector<Phase> phases;
    phases.reserve(drafts.size());
    for (PhaseDraft& draft : drafts)
        phases.push_back({{parts.edge_ns(draft.first), parts.edge_ns(draft.end)}, std::move(draft.stragglers)});
    phases.front().time.from_ns = whole.from_ns;
    phases.back().time.to_ns = whole.to_ns;
    return phases;
}

}  // namespace mpisample::analysis
