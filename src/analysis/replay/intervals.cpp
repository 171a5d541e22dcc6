#include "analysis/replay/intervals.hpp"

#include <algorithm>

namespace mpisample::analysis {
namespace {

/// A partner that only lets an operation get on has not met the waiter.
bool is_in_step_after(const Turn& turn) {
    return turn.cause != no_turn && !turn.has(Turn::late_progress);
}

}  // namespace

Intervals::Intervals(const Replay& replay)
    : replay_(replay),
      waited_before_(replay.turns.size() + 1),
      entered_(replay.turns.size()),
      descendants_(replay.turns.size(), 1) {
    for (TurnId id = 0; id < replay.turns.size(); ++id)
        waited_before_[id + 1] = waited_before_[id] + replay.turns[id].wait_ns;

    const auto parent_of = [&](TurnId id) {
        const Turn& turn = replay.turns[id];
        if (id < replay.segments[turn.segment].first) return no_turn;
        return is_in_step_after(turn) ? turn.cause - 1 : id - 1;
    };
    for (auto step = replay.order.rbegin(); step != replay.order.rend(); ++step) {
        if (const TurnId parent = parent_of(*step); parent != no_turn) descendants_[parent] += descendants_[*step];
    }
    std::vector<std::uint32_t> next_free(replay.turns.size());
    std::uint32_t next_root = 0;
    for (const TurnId id : replay.order) {
        const TurnId parent = parent_of(id);
        std::uint32_t& next = parent != no_turn ? next_free[parent] : next_root;
        entered_[id] = std::exchange(next, next + descendants_[id]);
        next_free[id] = entered_[id] + 1;
    }
}

bool Intervals::has_met(TurnId turn, const Lane& other) const {
    return std::ranges::any_of(replay_.needs_of(turn), [&](const Need& need) {
        if (need.kind != Need::Kind::meeting || need.arrival_ns < 0) return false;
        const std::span members = replay_.members_of(replay_.meetings[need.source]);
        const auto member = std::ranges::lower_bound(members, other.first, {}, &Meeting::Member::turn);
        return member != members.end() && member->turn < other.end;
    });
}

Intervals::Interval Intervals::before_wait(TurnId waiter) const {
    constexpr TurnId most_turns = 1024;
    const std::vector<Turn>& turns = replay_.turns;
    const TurnId late = turns[waiter].cause, first = replay_.segments[turns[waiter].segment].first;
    if (turns[waiter].has(Turn::late_progress))
        return {std::min(turns[waiter].wait_ns, replay_.stretch_ns(late)), false};

    const Lane& late_lane = replay_.lane_of(late);
    std::int64_t from_ns = replay_.begin_ns(first);
    bool is_cut = turns[first - 1].has(Turn::gap);
    for (TurnId id = waiter; id >= first; --id) {
        const Turn& turn = turns[id];
        const bool waited_for_it = is_in_step_after(turn) && turn.cause >= late_lane.first && turn.cause < late_lane.end;
        if (id != waiter && (waited_for_it || has_met(id, late_lane))) {
            from_ns = turn.start_ns + turn.wait_ns;
        } else if (has_led_to(id - 1, late - 1) || waiter - id == most_turns) {
            from_ns = turn.start_ns;
        } else {
            continue;
        }
        is_cut = false;
        break;
    }
    const std::int64_t length_ns = turns[waiter].start_ns + turns[waiter].wait_ns - from_ns;
    const TurnId late_first = replay_.segments[turns[late].segment].first;
    const std::int64_t known_ns = turns[late].start_ns - replay_.begin_ns(late_first);
    return {std::min(length_ns, known_ns), is_cut || (known_ns < length_ns && turns[late_first - 1].has(Turn::gap))};
}

Intervals::Waiting Intervals::waiting_before(TurnId turn, std::int64_t length_ns) const {
    const std::vector<Turn>& turns = replay_.turns;
    const std::int64_t from_ns = turns[turn].start_ns - length_ns;
    const TurnId lowest = replay_.segments[turns[turn].segment].first;
    // Most intervals hold few turns, so the search begins near their end.
    TurnId reach = 4;
    while (reach < turn - lowest && turns[turn - reach].start_ns >= from_ns) reach *= 4;
    const auto inside = std::partition_point(turns.begin() + (turn - std::min(reach, turn - lowest)), turns.begin() + turn,
                                             [&](const Turn& one) { return one.start_ns < from_ns; });
    const auto first = static_cast<TurnId>(inside - turns.begin());
    const Turn& before = turns[first - 1];
    const auto partial_ns = std::clamp<std::int64_t>(before.start_ns + before.wait_ns - from_ns, 0, before.wait_ns);
    return {static_cast<double>(waited_before_[turn] - waited_before_[first] + partial_ns), first,
            static_cast<double>(partial_ns)};
}

}  // namespace mpisample::analysis
