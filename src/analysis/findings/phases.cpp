// Divides the run by who is late. In each of 64 parts, a rank is a straggler if it causes a notable share of that time
// in waiting, at least a fifth of what the worst causes, and twice what it waits itself. So ranks that are late in
// quick turns are none. Neighbouring parts with the same stragglers form a phase.

#include <algorithm>

#include "analysis/findings/findings.hpp"

namespace mpisample::analysis {
namespace {

constexpr std::int64_t part_count = 64;

struct PhaseDraft {
    std::size_t first = 0, end = 0;  ///< Parts.
    std::vector<std::size_t> stragglers;
    double caused_ns = 0;
};

std::vector<PhaseDraft> draft_phases(const Evidence& evidence, const std::vector<bool>& is_named,
                                     const TimeBins& parts) {
    const Replay& replay = evidence.run.replay;
    std::vector<std::vector<double>> caused(parts.count, std::vector<double>(is_named.size())), waited = caused;
    for (const Delay& delay : evidence.blame.delays) {
        const TurnId late = replay.turns[delay.waiter].cause;
        const std::uint32_t rank = replay.lane_of(late).rank;
        if (!is_named[rank]) continue;
        const std::int64_t arrival_ns = replay.turns[late].start_ns;
        parts.spread(replay.extent(delay.waiter, {arrival_ns - std::llround(delay.interval_ns), arrival_ns}),
                     [&](std::size_t part, double share) { caused[part][rank] += share * delay.cost_ns; });
    }
    for (const Lane& lane : replay.lanes) {
        for (TurnId id = lane.first; is_named[lane.rank] && id < lane.end; ++id) {
            const Turn& turn = replay.turns[id];
            if (turn.wait_ns == 0) continue;
            parts.spread(
                replay.extent(id, {turn.start_ns, turn.start_ns + turn.wait_ns}),
                [&](std::size_t part, double share) { waited[part][lane.rank] += share * replay.counted_wait_ns(id); });
        }
    }
    std::vector<PhaseDraft> drafts;
    for (std::size_t part = 0; part < parts.count; ++part) {
        PhaseDraft draft{part, part + 1, {}};
        for (const std::size_t rank : leading_ranks(caused[part])) {
            const double own_ns = caused[part][rank];
            if (own_ns < notable_share * static_cast<double>(parts.length_ns) || own_ns < 2 * waited[part][rank])
                continue;
            draft.stragglers.push_back(rank);
            draft.caused_ns += own_ns;
        }
        std::ranges::sort(draft.stragglers);
        drafts.push_back(std::move(draft));
    }
    return drafts;
}

void join_equal(std::vector<PhaseDraft>& drafts) {
    std::vector<PhaseDraft> joined;
    for (PhaseDraft& draft : drafts) {
        if (joined.empty() || joined.back().stragglers != draft.stragglers) {
            joined.push_back(std::move(draft));
        } else {
            joined.back().end = draft.end;
            joined.back().caused_ns += draft.caused_ns;
        }
    }
    drafts = std::move(joined);
}

/// A short phase with little blame is the border between two others, or noise. It goes to its longer neighbour.
void absorb_short(std::vector<PhaseDraft>& drafts) {
    double all_ns = 0;
    for (const PhaseDraft& draft : drafts) all_ns += draft.caused_ns;
    const auto length = [](const PhaseDraft& draft) { return draft.end - draft.first; };
    const auto is_minor = [&](const PhaseDraft& draft) { return length(draft) < 4 && 10 * draft.caused_ns <= all_ns; };
    for (join_equal(drafts); drafts.size() > 1; join_equal(drafts)) {
        const auto minor = std::ranges::min_element(
            drafts, {}, [&](const PhaseDraft& draft) { return std::pair(!is_minor(draft), length(draft)); });
        if (!is_minor(*minor)) return;
        const bool goes_back =
            minor + 1 == drafts.end() || (minor != drafts.begin() && length(minor[-1]) >= length(minor[1]));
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
    std::vector<bool> is_named(evidence.run.times.size());
    std::vector<std::size_t> named;
    for (const Finding& finding : findings) {
        if (finding.kind != Finding::Kind::imbalance) continue;
        for (const std::size_t rank : finding.ranks) is_named[rank] = true, named.push_back(rank);
    }
    if (named.empty() || !evidence.blame.knows_causes) return {{whole, named}};

    const TimeBins parts(working_span(evidence.run.replay, whole), part_count);
    std::vector<PhaseDraft> drafts = draft_phases(evidence, is_named, parts);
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
