#include "analysis/replay/intervals.hpp"

#include <algorithm>
#include <cmath>

namespace mpisample::analysis {
namespace {

/// Whether the turn's wait synchronised it with its partner. A wait for late progress does not: the partner's call
/// belongs to some other operation.
bool is_in_step_after(const Turn& turn) {
    return turn.cause != no_turn && !turn.has(Turn::late_progress);
}

}  // namespace

Intervals::Intervals(const Replay& replay)
    : replay_(replay),
      waited_before_(replay.turns.size() + 1),
      preorder_(replay.turns.size()),
      subtree_sizes_(replay.turns.size(), 1) {
    for (const Portion& portion : replay.portions) {
        if (replay.turns[portion.turn].cause == no_turn &&
            (replay.turns[portion.turn].has(Turn::gap | Turn::unmatched)))
            waited_before_[portion.turn + 1] += std::llround(replay.waiting_in(portion));
    }
    for (TurnId id = 0; id < replay.turns.size(); ++id)
        waited_before_[id + 1] += waited_before_[id] + replay.turns[id].wait_ns;

    const auto parent_of = [&](TurnId id) {
        const Turn& turn = replay.turns[id];
        if (id < replay.segments[turn.segment].first) return no_turn;
        return is_in_step_after(turn) ? turn.cause - 1 : id - 1;
    };
    for (auto step = replay.order.rbegin(); step != replay.order.rend(); ++step) {
        if (const TurnId parent = parent_of(*step); parent != no_turn) subtree_sizes_[parent] += subtree_sizes_[*step];
    }
    std::vector<std::uint32_t> next_free(replay.turns.size());
    std::uint32_t next_root = 0;
    for (const TurnId id : replay.order) {
        const TurnId parent = parent_of(id);
        std::uint32_t& next = parent != no_turn ? next_free[parent] : next_root;
        preorder_[id] = std::exchange(next, next + subtree_sizes_[id]);
        next_free[id] = preorder_[id] + 1;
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

std::optional<std::int64_t> Intervals::last_in_step(TurnId waiter, TurnId first, TurnId most_turns) const {
    const TurnId late = replay_.turns[waiter].cause;
    const Lane& late_lane = replay_.lane_of(late);
    for (TurnId id = waiter; id >= first; --id) {
        const Turn& turn = replay_.turns[id];
        const bool waited_for_it =
            is_in_step_after(turn) && turn.cause >= late_lane.first && turn.cause < late_lane.end;
        if (id != waiter && (waited_for_it || has_met(id, late_lane))) return turn.start_ns + turn.wait_ns;
        if (has_led_to(id - 1, late - 1) || waiter - id == most_turns) return turn.start_ns;
    }
    return std::nullopt;
}

Intervals::Interval Intervals::before_wait(TurnId waiter) const {
    const std::vector<Turn>& turns = replay_.turns;
    const Turn& turn = turns[waiter];
    const TurnId late = turn.cause;
    if (turn.has(Turn::late_progress)) return {std::min(turn.wait_ns, replay_.stretch_ns(late))};

    const TurnId first = replay_.segments[turn.segment].first, late_first = replay_.segments[turns[late].segment].first;
    const std::int64_t arrival_ns = turn.start_ns + turn.wait_ns;
    const std::int64_t known_ns = turns[late].start_ns - replay_.begin_ns(late_first);
    // Looking further back for each short wait would take too long.
    const std::optional<std::int64_t> from_ns = last_in_step(waiter, first, turn.wait_ns < 10'000'000 ? 1024 : no_turn);
    const std::int64_t length_ns = arrival_ns - from_ns.value_or(replay_.begin_ns(first));
    const bool is_cut =
        (!from_ns && turns[first - 1].has(Turn::gap)) || (known_ns < length_ns && turns[late_first - 1].has(Turn::gap));

    // A single delay takes up only a few of the late rank's turns. If the late rank's segment is too short to explain
    // the wait, or takes many turns to, the lateness has built up over the gaps. The interval then has to reach back
    // across them.
    constexpr TurnId most_turns_of_a_delay = 64;
    const bool has_grown = known_ns < turn.wait_ns - turn.wait_ns / 8 ||
                           (late - late_first > most_turns_of_a_delay &&
                            turns[late].start_ns - turns[late - most_turns_of_a_delay].start_ns < turn.wait_ns / 2);
    if (!is_cut || !has_grown || turn.has(Turn::ordinary)) return {std::min(length_ns, known_ns), is_cut};
    const TurnId start = replay_.lane_of(waiter).first;
    return {std::min(arrival_ns - last_in_step(waiter, start + 1, no_turn).value_or(turns[start].end_ns),
                     turns[late].start_ns - turns[replay_.lane_of(late).first].end_ns)};
}

Intervals::Waiting Intervals::waiting_before(TurnId turn, std::int64_t length_ns) const {
    const std::vector<Turn>& turns = replay_.turns;
    const std::int64_t from_ns = turns[turn].start_ns - length_ns;
    const TurnId lowest = replay_.lane_of(turn).first + 1;
    // Most intervals hold few turns, so the search begins near their end.
    TurnId reach = 4;
    while (reach < turn - lowest && turns[turn - reach].start_ns >= from_ns) reach *= 4;
    const auto inside =
        std::partition_point(turns.begin() + (turn - std::min(reach, turn - lowest)), turns.begin() + turn,
                             [&](const Turn& one) { return one.start_ns < from_ns; });
    auto first = static_cast<TurnId>(inside - turns.begin());
    if (first < turn && turns[first].has(Turn::gap)) {
        const auto gap_ns = static_cast<double>(replay_.stretch_ns(first));
        const double share = std::min(1.0, static_cast<double>(turns[first].end_ns - from_ns) / std::max(1.0, gap_ns));
        const double partial_ns = share * wait_ns(first++);
        return {static_cast<double>(waited_before_[turn] - waited_before_[first]) + partial_ns, first, partial_ns};
    }
    const Turn& before = turns[first - 1];
    const auto partial_ns = std::clamp<std::int64_t>(before.start_ns + before.wait_ns - from_ns, 0, before.wait_ns);
    return {static_cast<double>(waited_before_[turn] - waited_before_[first] + partial_ns), first,
            static_cast<double>(partial_ns)};
}

}  // namespace mpisample::analysis
