// Lets the turns that were kept stand for those that were not.
//
// A window is a fair sample of its lane, but for turns that are longer than any skipped one: those are all kept, and
// count once. The agent has measured how much of each gap was spent in calls. That time goes to the typical turns of the
// nearest windows, in proportion to their own calls:
//
//     weight = 1 + time in the calls that the window stands for / time in its own typical calls
//
// So the total in calls is exact, and only its division into waiting and transfer, and among causes, is estimated.

#include <algorithm>

#include "analysis/replay/lanes.hpp"

namespace mpisample::analysis {
namespace {

class LaneWeigher {
public:
    LaneWeigher(Replay& replay, const Lane& lane)
        : replay_(replay),
          lane_(lane),
          first_segment_(replay.turns[lane.first].segment),
          segments_(replay.segments.begin() + first_segment_,
                    replay.segments.begin() + replay.turns[lane.end - 1].segment + 1),
          gaps_(std::ranges::lower_bound(replay.gaps, lane.first, {}, &Gap::turn),
                std::ranges::lower_bound(replay.gaps, lane.end, {}, &Gap::turn)),
          stood_for_ns_(segments_.size()) {}

    void weigh() {
        mark_ordinary_turns();
        for (Segment& segment : segments_) choose_typical_turns(segment);
        divide_territory();
        auto gap = gaps_.begin();
        for (TurnId id = lane_.first + 1; id < lane_.end && !windows_.empty(); ++id) {
            const Turn& turn = replay_.turns[id];
            if (gap != gaps_.end() && gap->turn == id) add_portions(id, (gap++)->in_calls_ns);
            if (turn.has(Turn::ordinary) && !turn.is_judged()) add_portions(id, turn.call_ns());
        }
        for (TurnId id = lane_.first + 1; id < lane_.end; ++id) set_weight(replay_.turns[id]);
    }

private:
    bool has_window(const Segment& segment) const {
        return std::any_of(replay_.turns.begin() + segment.first, replay_.turns.begin() + segment.end,
                           [](const Turn& turn) { return turn.has(Turn::in_window); });
    }

    /// By the longest turn that was skipped between the window before a segment and the window after it.
    void mark_ordinary_turns() {
        std::vector<std::int64_t> before(segments_.size() + 1), after(segments_.size() + 1);
        for (const Gap& gap : gaps_) {
            const std::size_t next = replay_.turns[gap.turn].segment - first_segment_;
            before[next] = after[next - 1] = gap.longest_turn_ns;
        }
        for (std::size_t index = 1; index < segments_.size(); ++index) {
            const std::size_t back = segments_.size() - 1 - index;
            if (!has_window(segments_[index - 1])) before[index] = std::max(before[index], before[index - 1]);
            if (!has_window(segments_[back + 1])) after[back] = std::max(after[back], after[back + 1]);
        }
        for (std::size_t index = 0; index < segments_.size(); ++index) {
            const std::int64_t longest_ns = std::max(before[index], after[index]);
            for (TurnId id = segments_[index].first; id < segments_[index].end && longest_ns > 0; ++id) {
                Turn& turn = replay_.turns[id];
                const bool is_once = turn.has(Turn::starts_mpi | Turn::ends_mpi | Turn::unfinished) || turn.turn_class == 0;
                if (turn.end_ns - replay_.begin_ns(id) <= longest_ns && !is_once) turn.flags |= Turn::ordinary;
            }
        }
    }

    /// A window whose partners' calls are mostly missing would show only the calls that need nobody.
    void choose_typical_turns(Segment& segment) {
        const auto is_sampled = [](const Turn& turn) { return turn.has(Turn::in_window) && turn.has(Turn::ordinary); };
        std::int64_t judged_lead_ns = 0;
        for (TurnId id = segment.first; id < segment.end; ++id) {
            const Turn& turn = replay_.turns[id];
            if (is_sampled(turn)) judged_lead_ns += turn.is_judged() ? turn.call_ns() : -turn.call_ns();
        }
        for (TurnId id = segment.first; id < segment.end && judged_lead_ns > 0; ++id) {
            Turn& turn = replay_.turns[id];
            if (!is_sampled(turn) || !turn.is_judged()) continue;
            turn.flags |= Turn::typical;
            segment.typical_ns += static_cast<double>(turn.end_ns - replay_.begin_ns(id));
            segment.typical_call_ns += static_cast<double>(turn.call_ns());
            segment.typical_wait_ns += static_cast<double>(turn.wait_ns);
        }
        if (segment.is_window()) windows_.push_back(&segment);
    }

    void divide_territory() {
        const auto first = std::find_if(replay_.turns.begin() + lane_.first, replay_.turns.begin() + lane_.end,
                                        [](const Turn& turn) { return turn.has(Turn::ordinary | Turn::gap); });
        for (std::size_t index = 0; index < windows_.size(); ++index) {
            Segment& window = *windows_[index];
            const std::int64_t end_ns = replay_.turns[window.end - 1].end_ns;
            window.territory.from_ns = index > 0 ? windows_[index - 1]->territory.to_ns : first[-1].end_ns;
            window.territory.to_ns = index + 1 < windows_.size()
                                         ? end_ns + (replay_.begin_ns(windows_[index + 1]->first) - end_ns) / 2
                                         : std::max(end_ns, gaps_.empty() ? 0 : replay_.turns[gaps_.back().turn].end_ns);
        }
    }

    /// Where a gap lies between two phases, its time in calls goes mostly to the window that has more of it.
    void add_portions(TurnId id, std::int64_t in_calls_ns) {
        const std::int64_t from_ns = replay_.begin_ns(id), to_ns = replay_.turns[id].end_ns;
        auto window = std::partition_point(windows_.begin(), windows_.end() - 1,
                                           [&](const Segment* one) { return one->territory.to_ns <= from_ns; });
        const std::size_t first = replay_.portions.size();
        double expected_ns = 0;
        for (std::int64_t begin_ns = from_ns; begin_ns < to_ns; ++window) {
            const Segment& own = **window;
            const std::int64_t end_ns = window + 1 == windows_.end() ? to_ns : std::min(to_ns, own.territory.to_ns);
            const double length_ns = static_cast<double>(end_ns - begin_ns);
            const double chosen = replay_.chosen_share(std::exchange(begin_ns, end_ns), end_ns);
            const double calls_ns = length_ns * own.typical_call_ns / own.typical_ns;
            expected_ns += calls_ns;
            replay_.portions.push_back({id, static_cast<std::uint32_t>(&own - replay_.segments.data()),
                                        static_cast<float>(chosen * length_ns), static_cast<float>(chosen * calls_ns)});
        }
        for (Portion& portion : std::span(replay_.portions).subspan(first)) {
            if (in_calls_ns != Gap::unknown)
                portion.in_calls_ns *= static_cast<float>(static_cast<double>(in_calls_ns) / expected_ns);
            stood_for_ns_[portion.window - first_segment_] += portion.in_calls_ns;
            replay_.segments[portion.window].represented_ns += portion.length_ns;
        }
    }

    void set_weight(Turn& turn) const {
        if (!turn.is_judged()) return;
        double weight = replay_.chosen_share(turn.start_ns, turn.wait_ns > 0 ? turn.start_ns + turn.wait_ns : turn.end_ns);
        if (turn.has(Turn::typical))
            weight += stood_for_ns_[turn.segment - first_segment_] / replay_.segments[turn.segment].typical_call_ns;
        turn.weight = static_cast<float>(weight);
    }

    Replay& replay_;
    const Lane& lane_;
    std::uint32_t first_segment_;
    std::span<Segment> segments_;
    std::span<const Gap> gaps_;
    std::vector<Segment*> windows_;
    std::vector<double> stood_for_ns_;  ///< By segment: time in calls.
};

}  // namespace

void weigh_turns(Replay& replay) {
    for (const Lane& lane : replay.lanes) LaneWeigher(replay, lane).weigh();
}

}  // namespace mpisample::analysis
