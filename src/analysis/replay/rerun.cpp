// Runs the replay again with changed durations. It computes *shifts*: how much later (or, if negative, earlier) each
// moment would come than it did. A call can end once it has started and all its partners have arrived, so
//
//     shift of start = shift of the previous end - saving in the stretch
//     shift of end   = max(shift of start, partner's shift + its arrival, ...) - wait - saving in the transfer
//
// Only shifts and durations appear, so no two clocks are compared.
//
// Gaps cannot be replayed, so there are two passes. The first replays each window on its own, which tells by what ratio
// its pacemaker (see critical_path.hpp) gets faster. The second replays the whole run, and shrinks each gap by that
// ratio. A window is too short, though, for a change to reach distant ranks, any of which may become the slowest. So a
// gap never gets shorter than the time for which its own lane would still be busy.

#include "analysis/replay/rerun.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/replay/stand_ins.hpp"

namespace mpisample::analysis {
namespace {

class Rerun {
public:
    Rerun(const Replay& replay, const std::vector<std::uint32_t>& pacemakers, const Changes& changes)
        : replay_(replay), turns_(replay.turns), pacemakers_(pacemakers), changes_(changes), shifts_(turns_.size()) {}

    Estimate run() {
        replay_windows();
        replay_all();
        const Lane* last = nullptr;
        double before_ns = 0, after_ns = 0;
        for (const Lane& lane : replay_.lanes) {
            const auto life_ns = static_cast<double>(turns_[lane.end - 1].end_ns - turns_[lane.first].end_ns);
            before_ns = std::max(before_ns, life_ns);
            if (last != nullptr && life_ns + shifts_[lane.end - 1] <= after_ns) continue;
            after_ns = life_ns + shifts_[lane.end - 1];
            last = &lane;
        }
        return {before_ns - after_ns, last != nullptr ? variance_of(*last) : 0};
    }

private:
    /// What the changes save in one window's typical turns. of_time() is the share of the replayed time. `of_busy_time`
    /// is the share of the lane's own work and transfers, without the effect on its waits.
    struct Gain {
        double saved_ns = 0, replayed_ns = 0;
        double of_busy_time = 0;

        double of_time() const { return replayed_ns > 0 ? saved_ns / replayed_ns : 0; }
    };

    /// The shift of a turn at the end of a window whose partners were not kept. Being infinite, it spreads to every
    /// turn that depends on it, and those are left out of the gain.
    static constexpr double unknown = HUGE_VAL;

    /// Computes all shifts in topological order. `saved(turn)` gives a turn's Saving. `shift_end(turn, replayed)` gives
    /// the shift of its end, and may call `replayed()` for the result of the formula above.
    template <typename Saved, typename ShiftEnd>
    void sweep(Saved saved, ShiftEnd shift_end) {
        std::vector<double> meeting_shifts(replay_.meetings.size(), NAN);
        const auto start_shift = [&](TurnId id) { return shifts_[id - 1] - saved(id).stretch_ns; };
        const auto partner_shift = [&](const Need& need) {
            if (need.kind != Need::Kind::meeting) return start_shift(need.source);
            double& shift = meeting_shifts[need.source];
            if (!std::isnan(shift)) return shift;
            shift = -HUGE_VAL;
            for (const auto& [turn, early_ns] : replay_.members_of(replay_.meetings[need.source]))
                shift = std::max(shift, start_shift(turn) - early_ns);
            return shift;
        };
        for (const TurnId id : replay_.order) {
            shifts_[id] = id == replay_.lane_of(id).first ? 0 : shift_end(id, [&] {
                const Turn& turn = turns_[id];
                double ready = start_shift(id);
                for (const Need& need : replay_.needs_of(id)) {
                    if (need.kind == Need::Kind::none || (need.kind == Need::Kind::progress && changes_.makes_progress))
                        continue;
                    ready = std::max(ready, partner_shift(need) + need.arrival_ns);
                }
                const std::int64_t wait_ns = turn.has(Turn::unfinished) ? 0 : turn.wait_ns;
                return ready - static_cast<double>(wait_ns) - saved(id).transfer_ns;
            });
        }
    }

    void replay_windows() {
        gains_.resize(replay_.segments.size());
        if (replay_.portions.empty()) return;
        const auto saved = [&](TurnId id) {
            return turns_[id].has(Turn::ordinary | Turn::in_window) ? changes_.turns[id] : Saving();
        };
        std::vector<TurnId> last_typical(replay_.segments.size());
        for (TurnId id = 0; id < turns_.size(); ++id) {
            if (turns_[id].has(Turn::typical)) last_typical[turns_[id].segment] = id;
        }
        sweep(saved, [&](TurnId id, auto replayed) {
            const Turn& turn = turns_[id];
            const Segment& window = replay_.segments[turn.segment];
            if (turn.has(Turn::gap)) return 0.0;
            if (!turn.has_known_wait())
                return window.is_window() && id > last_typical[turn.segment] ? unknown
                                                                             : shifts_[id - 1] - saved(id).stretch_ns;
            const double shift = replayed();
            if (!turn.has(Turn::typical)) return shift;
            Gain& gain = gains_[turn.segment];
            gain.of_busy_time += (saved(id).stretch_ns + saved(id).transfer_ns) /
                                 std::max(1.0, window.typical_ns - window.typical_wait_ns);
            // Shifts restart from 0 in each window. A partner whose window began much later than ours has gained little
            // yet, and would seem to hold us back. Such a turn is left out of the gain.
            const auto begins_anew = [&](const Need& need) {
                const TurnId source = replay_.awaited_turn(need);
                return replay_.turns[source].start_ns -
                           replay_.begin_ns(replay_.segments[turns_[source].segment].first) <
                       (turn.start_ns - replay_.begin_ns(window.first)) / 2;
            };
            if (shift == unknown || (shift > shifts_[id - 1] && std::ranges::any_of(replay_.needs_of(id), begins_anew)))
                return shift;
            gain.saved_ns += shifts_[id - 1] - shift;
            gain.replayed_ns += static_cast<double>(turn.end_ns - replay_.begin_ns(id));
            return shift;
        });
    }

    double saved_in(const Portion& portion) const {
        const double by_pace = gains_[pacemakers_[portion.window]].of_time() * portion.length_ns;
        if (!turns_[portion.turn].has(Turn::gap)) return by_pace;
        const double busy_ns = std::max(0.0, portion.length_ns - replay_.waiting_in(portion));
        return std::min(by_pace, portion.length_ns - busy_ns * (1 - gains_[portion.window].of_busy_time));
    }

    void replay_all() {
        std::vector<float> estimated(replay_.portions.empty() ? 0 : turns_.size(), NAN);
        for (const Portion& portion : replay_.portions) {
            float& saved_ns = estimated[portion.turn];
            saved_ns = (std::isnan(saved_ns) ? 0 : saved_ns) + static_cast<float>(saved_in(portion));
        }
        const auto saved = [&](TurnId id) {
            const auto share = static_cast<float>(replay_.chosen_share(replay_.begin_ns(id), turns_[id].end_ns));
            return Saving{share * changes_.turns[id].stretch_ns, share * changes_.turns[id].transfer_ns};
        };
        sweep(saved, [&](TurnId id, auto replayed) {
            if (!estimated.empty() && !std::isnan(estimated[id])) return shifts_[id - 1] - estimated[id];
            return turns_[id].has_known_wait() ? replayed() : shifts_[id - 1] - saved(id).stretch_ns;
        });
    }

    /// The sampling error that comes from seeing only windows. It is estimated from pairs of similar windows:
    ///
    ///     variance = sum over windows of ((its gain - its pair's gain) * the time that it stands for)^2 / 2
    double variance_of(const Lane& lane) const {
        double variance = 0;
        for (const auto& [own, other] : pair_like_windows(replay_, lane)) {
            const double difference_ns = (gains_[pacemakers_[own]].of_time() - gains_[pacemakers_[other]].of_time()) *
                                         replay_.segments[own].represented_ns;
            variance += difference_ns * difference_ns / 2;
        }
        return variance;
    }

    const Replay& replay_;
    const std::vector<Turn>& turns_;
    const std::vector<std::uint32_t>& pacemakers_;
    const Changes& changes_;
    std::vector<double> shifts_;  ///< Of each turn's end.
    std::vector<Gain> gains_;     ///< By segment.
};

}  // namespace

Estimate time_saved(const Replay& replay, const std::vector<std::uint32_t>& pacemakers, const Changes& changes) {
    return Rerun(replay, pacemakers, changes).run();
}

// A turn's weight does not serve here, since it scales the time in calls. A late rank spends little there, so one slow
// call among the skipped ones would multiply its work. A window's saving is scaled by the time outside calls instead.
double work_saved_ns(const Replay& replay, const Changes& changes) {
    std::vector<double> in_windows_ns(replay.segments.size());
    double all_ns = 0;
    for (const Lane& lane : replay.lanes) {
        for (TurnId id = lane.first + 1; lane.stands_for_rank && id < lane.end; ++id) {
            const Turn& turn = replay.turns[id];
            const double saved_ns = changes.turns[id].stretch_ns;
            if (turn.has(Turn::typical)) in_windows_ns[turn.segment] += saved_ns;
            if (!turn.has(Turn::ordinary) || turn.has(Turn::typical) || replay.portions_of(id).empty())
                all_ns += replay.chosen_share(replay.begin_ns(id), turn.start_ns) * saved_ns;
        }
    }
    for (const Portion& portion : replay.portions) {
        const Segment& window = replay.segments[portion.window];
        all_ns += std::max(0.0F, portion.length_ns - portion.in_calls_ns) * in_windows_ns[portion.window] /
                  std::max(1.0, window.typical_ns - window.typical_call_ns);
    }
    return all_ns;
}

}  // namespace mpisample::analysis
