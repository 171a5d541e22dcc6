// Finds the critical path by walking backwards from the end of the run. The walk stays on one lane until it meets a
// call that waited, and then changes to the lane that was waited for.
//
// The turns in a gap are unknown, so the walk cannot be traced through one. It resumes at the pacemaker of the window
// before the gap, as the rank most likely to be on the path. At the end, the total time of the gaps is distributed over
// the typical turns on the path, in proportion to the time that their windows stand for.

#include "analysis/replay/critical_path.hpp"

#include <algorithm>
#include <numeric>

namespace mpisample::analysis {
namespace {

class PathWalk {
public:
    explicit PathWalk(const Replay& replay) : replay_(replay), pacemakers_(find_pacemakers(replay)) {}

    std::vector<CriticalTurn> from(TurnId id) && {
        std::vector<bool> is_visited(replay_.turns.size());
        for (bool is_whole = true; id != replay_.lane_of(id).first;) {
            const Turn& turn = replay_.turns[id];
            // A jump to a pacemaker may have led a little forward in time, to turns that are already on the path.
            if (is_visited[id]) {
                --id;
                is_whole = true;
                continue;
            }
            if (is_whole && turn.cause != no_turn) {
                add(id, turn.end_ns - turn.transfer_ns(), turn.end_ns, &CriticalTurn::transfer_ns);
                id = turn.cause;
                is_whole = false;
                continue;
            }
            is_visited[id] = true;
            if (turn.has(Turn::gap)) {
                id = cross_gap(id);
            } else {
                if (is_whole) add(id, turn.end_ns - turn.transfer_ns(), turn.end_ns, &CriticalTurn::transfer_ns);
                add(id, replay_.begin_ns(id), turn.start_ns, &CriticalTurn::stretch_ns);
                --id;
            }
            is_whole = true;
        }
        spread_gaps();
        return std::move(path_);
    }

private:
    /// The pieces of the path between two gaps.
    struct Passage {
        std::size_t first = 0;
        double typical_ns = 0;
        double represented_ns = 0;  ///< Segment::represented_ns of the first window that the walk meets in it.
    };

    double chosen_ns(std::int64_t from_ns, std::int64_t to_ns) const {
        return replay_.chosen_share(from_ns, to_ns) * static_cast<double>(to_ns - from_ns);
    }

    void add(TurnId id, std::int64_t from_ns, std::int64_t to_ns, double CriticalTurn::*part) {
        if (to_ns <= from_ns) return;
        if (replay_.turns[id].has(Turn::typical)) {
            if (std::exchange(is_after_gap_, false))
                passages_.push_back({path_.size(), 0, replay_.segments[replay_.turns[id].segment].represented_ns});
            passages_.back().typical_ns += static_cast<double>(to_ns - from_ns);
        }
        path_.push_back({id});
        path_.back().*part = chosen_ns(from_ns, to_ns);
        lengths_.push_back({id});
        lengths_.back().*part = replay_.turns[id].has(Turn::typical) ? static_cast<double>(to_ns - from_ns) : 0;
    }

    /// Gives the turn at whose end the walk goes on.
    TurnId cross_gap(TurnId gap) {
        const std::uint32_t before = replay_.turns[gap - 1].segment;
        const bool is_pause = !std::ranges::binary_search(replay_.gaps, gap, {}, &Gap::turn);
        if (!is_pause) gaps_ns_ += chosen_ns(replay_.begin_ns(gap), replay_.turns[gap].end_ns);
        is_after_gap_ = true;
        if (!replay_.segments[before].is_window() || pacemakers_[before] == before) return gap - 1;
        // The two windows began at about the same time, which aligns the clocks of different hosts. They may have ended
        // at different times, so find the pacemaker's last turn before our gap.
        const Segment &own = replay_.segments[before], &pacemaker = replay_.segments[pacemakers_[before]];
        const std::int64_t shift_ns = replay_.lanes[pacemaker.lane].host == replay_.lane_of(gap).host
                                          ? 0
                                          : replay_.begin_ns(own.first) - replay_.begin_ns(pacemaker.first);
        TurnId id = pacemaker.end - 1;
        while (id >= pacemaker.first && replay_.turns[id].end_ns + shift_ns > replay_.begin_ns(gap)) --id;
        const auto is_long = [](const Turn& turn) { return !turn.has(Turn::ordinary); };
        if (id < pacemaker.first ||
            std::any_of(replay_.turns.begin() + own.first, replay_.turns.begin() + own.end, is_long))
            return gap - 1;
        gaps_ns_ += chosen_ns(replay_.turns[id].end_ns + shift_ns, replay_.begin_ns(gap));
        return id;
    }

    void spread_gaps() {
        double all_ns = 0;
        for (const Passage& passage : passages_) all_ns += passage.represented_ns;
        if (all_ns <= 0) return;
        std::size_t end = path_.size();
        for (auto passage = passages_.rbegin(); passage != passages_.rend(); end = passage++->first) {
            const double factor = gaps_ns_ * passage->represented_ns / all_ns / passage->typical_ns;
            for (std::size_t index = passage->first; index < end; ++index) {
                path_[index].stretch_ns += lengths_[index].stretch_ns * factor;
                path_[index].transfer_ns += lengths_[index].transfer_ns * factor;
            }
        }
    }

    const Replay& replay_;
    std::vector<std::uint32_t> pacemakers_;
    std::vector<CriticalTurn> path_;

    /// Parallel to `path_`: the full lengths of typical turns, even outside the chosen time, and 0 for others.
    std::vector<CriticalTurn> lengths_;

    std::vector<Passage> passages_;
    double gaps_ns_ = 0;
    bool is_after_gap_ = true;
};

}  // namespace

std::vector<CriticalTurn> find_critical_path(const Replay& replay) {
    if (replay.lanes.empty()) return {};
    const Lane& last = std::ranges::max(replay.lanes, {}, [&](const Lane& lane) {
        return std::pair(lane.stands_for_rank, replay.turns[lane.end - 1].end_ns);
    });
    return PathWalk(replay).from(last.end - 1);
}

std::vector<std::uint32_t> find_pacemakers(const Replay& replay) {
    std::vector<std::uint32_t> leaders(replay.segments.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader_of = [&](std::uint32_t segment) {
        while (leaders[segment] != segment) segment = leaders[segment] = leaders[leaders[segment]];
        return segment;
    };
    for (TurnId id = 0; id < replay.turns.size(); ++id) {
        if (!replay.turns[id].has(Turn::typical)) continue;
        for (const Need& need : replay.needs_of(id)) {
            if (need.kind == Need::Kind::none) continue;
            const Turn& partner = replay.turns[replay.awaited_turn(need)];
            if (partner.has(Turn::typical)) leaders[leader_of(partner.segment)] = leader_of(replay.turns[id].segment);
        }
    }

    // A window that is much shorter than the others of its group may lack waits by chance, so it is no candidate.
    std::vector<double> longest_ns(leaders.size());
    std::vector<std::uint32_t> best(leaders.size(), UINT32_MAX), pacemakers(leaders.size());
    for (std::uint32_t segment = 0; segment < leaders.size(); ++segment) {
        double& longest = longest_ns[leader_of(segment)];
        longest = std::max(longest, replay.segments[segment].typical_ns);
    }
    const auto waiting_share = [&](std::uint32_t segment) {
        return replay.segments[segment].typical_wait_ns / replay.segments[segment].typical_ns;
    };
    for (std::uint32_t segment = 0; segment < leaders.size(); ++segment) {
        const std::uint32_t leader = leader_of(segment);
        if (!replay.segments[segment].is_window() || 8 * replay.segments[segment].typical_ns < longest_ns[leader])
            continue;
        if (best[leader] == UINT32_MAX || waiting_share(segment) < waiting_share(best[leader])) best[leader] = segment;
    }
    for (std::uint32_t segment = 0; segment < leaders.size(); ++segment)
        pacemakers[segment] = best[leader_of(segment)] != UINT32_MAX ? best[leader_of(segment)] : segment;
    return pacemakers;
}

}  // namespace mpisample::analysis
