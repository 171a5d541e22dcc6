// Sorts the turns topologically, into an order in which they could have happened, and sets each one's wait and cause.
//
// A turn's end depends on the starts of its partners' calls, and a start on the end of the turn before it. The search
// is depth-first: a lane advances until it needs a turn that another lane has not reached, and that lane is then
// advanced to that turn, its *goal*. True needs never form a cycle. A need that closes one comes from a wrong guess or
// a wrong clock offset, and is dropped.

#include <cmath>

#include "analysis/replay/lanes.hpp"

namespace mpisample::analysis {
namespace {

class TurnOrder {
public:
    explicit TurnOrder(Replay& replay) : replay_(replay), arrived_(replay.meetings.size()) {
        replay.order.reserve(replay.turns.size());
        for (const Lane& lane : replay.lanes) lanes_.push_back({lane.first});
    }

    void run() {
        for (std::uint32_t lane = 0; lane < lanes_.size(); ++lane) {
            push(lane, replay_.lanes[lane].end);
            while (!goals_.empty()) step();
        }
    }

private:
    struct Cursor {
        TurnId turn = 0;
        std::uint32_t met_needs = 0;
        bool has_goal = false;
    };

    void push(std::uint32_t lane, TurnId goal) {
        lanes_[lane].has_goal = true;
        goals_.emplace_back(lane, goal);
    }

    bool has_started(TurnId turn) const { return lanes_[replay_.lane_number(turn)].turn >= turn; }

    /// A turn whose call has yet to start before this need is met, or no_turn.
    TurnId missing_for(const Need& need) {
        if (need.kind != Need::Kind::meeting) return has_started(need.source) ? no_turn : need.source;
        const std::span members = replay_.members_of(replay_.meetings[need.source]);
        std::uint32_t& arrived = arrived_[need.source];
        while (arrived < members.size() && has_started(members[arrived].turn)) ++arrived;
        return arrived < members.size() ? members[arrived].turn : no_turn;
    }

    void step() {
        const auto [lane, goal] = goals_.back();
        for (Cursor& cursor = lanes_[lane]; cursor.turn < goal; ++cursor.turn, cursor.met_needs = 0) {
            for (; cursor.met_needs < replay_.needs_of(cursor.turn).size(); ++cursor.met_needs) {
                Need& need = replay_.needs[replay_.turns[cursor.turn].first_need + cursor.met_needs];
                const TurnId missing = missing_for(need);
                if (missing == no_turn) continue;
                if (!lanes_[replay_.lane_number(missing)].has_goal) return push(replay_.lane_number(missing), missing);
                need.kind = Need::Kind::none;
                replay_.turns[cursor.turn].flags |= Turn::unmatched;
            }
            settle_wait(cursor.turn);
            replay_.order.push_back(cursor.turn);
        }
        lanes_[lane].has_goal = false;
        goals_.pop_back();
    }

    void settle_wait(TurnId id) {
        Turn& turn = replay_.turns[id];
        if (turn.has(Turn::unfinished)) turn.wait_ns = turn.call_ns();
        const Need* last = nullptr;
        for (const Need& need : replay_.needs_of(id)) {
            if (need.kind != Need::Kind::none && need.arrival_ns > (last != nullptr ? last->arrival_ns : 0))
                last = &need;
        }
        if (last == nullptr) return;
        turn.wait_ns = std::min<std::int64_t>(std::llround(last->arrival_ns), turn.call_ns());
        turn.cause = replay_.awaited_turn(*last);
        if (last->kind == Need::Kind::progress) turn.flags |= Turn::late_progress;
    }

    Replay& replay_;
    std::vector<Cursor> lanes_;
    std::vector<std::pair<std::uint32_t, TurnId>> goals_;
    std::vector<std::uint32_t> arrived_;  ///< By meeting: how many of its first members have started.
};

/// Clears Turn::late_progress where better progress would gain nothing. A rank that has more work keeps its partner
/// waiting in any case, and the lack of progress only makes that wait come earlier. So the flag stays only if
///
///     the partner's stretch outside MPI >= wait / 2, and
///     the longest wait that the waiter causes before it next waits itself >= wait / 4.
void keep_harmful_late_progress(Replay& replay) {
    std::vector<float> caused_ns(replay.turns.size());
    for (const Turn& turn : replay.turns) {
        if (turn.cause != no_turn)
            caused_ns[turn.cause] = std::max(caused_ns[turn.cause], static_cast<float>(turn.wait_ns));
    }
    for (const Lane& lane : replay.lanes) {
        float holds_up_ns = 0;
        for (TurnId id = lane.end - 1; id > lane.first; --id) {
            Turn& turn = replay.turns[id];
            if (turn.has(Turn::late_progress) && (2 * replay.stretch_ns(turn.cause) < turn.wait_ns ||
                                                  4 * holds_up_ns < static_cast<float>(turn.wait_ns)))
                turn.flags &= ~Turn::late_progress;
            holds_up_ns = std::max(caused_ns[id], turn.wait_ns > 0 || turn.has(Turn::gap) ? 0 : holds_up_ns);
        }
    }
}

}  // namespace

void order_turns(Replay& replay) {
    TurnOrder(replay).run();
    keep_harmful_late_progress(replay);
}

}  // namespace mpisample::analysis
