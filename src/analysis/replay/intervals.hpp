#pragma once

// Finds the interval over which a waiter and the late rank that it waits for are compared. It begins when the two were
// last synchronised, and ends as the late rank arrives. The last synchronisation is the latest of:
//
// - an earlier wait of the waiter for the same lane;
// - a collective of both that acted as a barrier (a Meeting);
// - a call of the waiter's that has led, through a chain of waits, to the late rank's arrival. In a ring the waiter
//   meets the late rank in no other way, and without this rule all blame would pass back to the first round.

#include <optional>
#include <vector>

#include "analysis/replay/replay.hpp"

namespace mpisample::analysis {

class Intervals {
public:
    explicit Intervals(const Replay& replay);

    /// It ends as the late rank arrives, and has the same length on both lanes.
    struct Interval {
        std::int64_t length_ns = 0;
        bool is_cut = false;  ///< A gap on either lane hides its true start.
    };
    Interval before_wait(TurnId waiter) const;

    struct Waiting {
        double total_ns = 0;
        TurnId first = 0;       ///< The waits from this turn on lie wholly inside the interval.
        double partial_ns = 0;  ///< The part of the wait of turn `first - 1` that lies inside.
    };

    /// A lane's waits in the `length_ns` before the start of a turn's call.
    Waiting waiting_before(TurnId turn, std::int64_t length_ns) const;

    /// A turn's wait. For a gap, or another turn that windows stand for, it is estimated from those windows.
    double wait_ns(TurnId turn) const { return static_cast<double>(waited_before_[turn + 1] - waited_before_[turn]); }

private:
    /// The time of the last synchronisation, on the waiter's clock, if it is in turn `first` or later. After
    /// `most_turns` turns the search gives up, and takes the time that it has reached.
    std::optional<std::int64_t> last_in_step(TurnId waiter, TurnId first, TurnId most_turns) const;
    bool has_met(TurnId turn, const Lane& other) const;

    /// Whether `earlier` is an ancestor of `later` in the forest below, or the same turn.
    bool has_led_to(TurnId earlier, TurnId later) const {
        return preorder_[later] - preorder_[earlier] < subtree_sizes_[earlier];
    }

    const Replay& replay_;
    std::vector<std::int64_t> waited_before_;  ///< By turn: the sum of the waits of all turns with lower ids.

    // The turns form a forest. A turn's parent is the turn whose end decided its own: the one before the late partner's
    // call if it waited, and otherwise the one before it in its lane. `preorder_` numbers the turns in pre-order and
    // `subtree_sizes_` is the size of each subtree, so that testing for an ancestor takes one comparison.
    std::vector<std::uint32_t> preorder_, subtree_sizes_;
};

}  // namespace mpisample::analysis
