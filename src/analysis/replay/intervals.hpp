#pragma once

// Finds when a waiter and the rank that it waits for were last in step. That is the latest of:
//
// - a wait of the one for the other;
// - a collective in which both have met;
// - a call of the waiter's that has led, through a chain of waits, to the late rank's arrival. In a ring the two never
//   wait for each other, and without this all blame would pass back to the first round.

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
        bool is_cut = false;  ///< By a gap on either lane.
    };
    Interval before_wait(TurnId waiter) const;

    struct Waiting {
        double total_ns = 0;
        TurnId first = 0;       ///< The waits from this turn on lie wholly inside.
        double partial_ns = 0;  ///< Of the turn before it.
    };

    /// A lane's waits in the `length_ns` before the start of a turn's call.
    Waiting waiting_before(TurnId turn, std::int64_t length_ns) const;

    /// A turn's wait. For one that windows stand for, such as a gap, it is their estimate.
    double wait_ns(TurnId turn) const { return static_cast<double>(waited_before_[turn + 1] - waited_before_[turn]); }

private:
    /// The moment on the waiter's lane, if there is one from the turn `first` on.
    std::optional<std::int64_t> last_in_step(TurnId waiter, TurnId first, TurnId most_turns) const;
    bool has_met(TurnId turn, const Lane& other) const;

    /// Whether the chain that has decided the end of `later` leads through the end of `earlier`.
    bool has_led_to(TurnId earlier, TurnId later) const {
        return entered_[later] - entered_[earlier] < descendants_[earlier];
    }

    const Replay& replay_;
    std::vector<std::int64_t> waited_before_;  ///< By turn: the sum over all turns with lower ids.

    // The chains form a forest. Each turn's descendants have the numbers that follow its own.
    std::vector<std::uint32_t> entered_, descendants_;
};

}  // namespace mpisample::analysis
