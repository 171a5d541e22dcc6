// Weighs the kept turns so that they also stand for the skipped ones. replay.hpp defines the terms.
//
// A window is a fair sample of its lane, except for turns that are longer than any skipped one: all of those are kept,
// so they count once. The agent has measured how much of each gap was spent in calls. That time goes to the typical
// turns of the windows that stand for the gap (see StandIns), in proportion to their own calls:
//
//     weight = 1 + time in the calls that the window stands for / time in its own typical calls
//
// So the total in calls is exact, and only its division into waiting and transfer, and among causes, is estimated.

#include <algorithm>
#include <numeric>
#include <set>

#include "analysis/replay/lanes.hpp"
#include "format/turn_meter.hpp"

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

    /// Marks the lane's ordinary and typical turns, and chooses the stand-ins. Empty if the lane has no window.
    std::optional<StandIns> find_windows(std::span<const SkippedSamples> samples) {
        mark_ordinary_turns();
        for (Segment& segment : segments_) choose_typical_turns(segment);
        divide_territory();
        return windows_.empty() ? std::nullopt : std::optional(StandIns(replay_, windows_, samples));
    }

    void weigh(const std::optional<StandIns>& stand_ins) {
        auto gap = gaps_.begin();
        for (TurnId id = lane_.first + 1; id < lane_.end && !windows_.empty() && stand_ins; ++id) {
            const Turn& turn = replay_.turns[id];
            const StandIns::Share nearest{std::midpoint(replay_.begin_ns(id), turn.end_ns), 1};
            if (gap != gaps_.end() && gap->turn == id)
                add_portions(id, (gap++)->in_calls_ns, stand_ins->at(nearest.time_ns));
            if (is_represented(turn)) add_portions(id, turn.call_ns(), {&nearest, 1});
        }
        for (TurnId id = lane_.first + 1; id < lane_.end; ++id) set_weight(replay_.turns[id]);
    }

private:
    /// Whether a kept turn is treated as skipped, so that windows stand for it. That holds for an ordinary turn that is
    /// not typical: it was kept only for following a long turn, or its partners were not kept. Counting it for itself
    /// would bias what is left for the windows to represent.
    bool is_represented(const Turn& turn) const {
        return turn.has(Turn::ordinary) && !turn.has(Turn::typical) && !windows_.empty();
    }

    static bool is_negligible(std::int64_t part_ns, std::int64_t all_ns) { return 32 * part_ns <= all_ns; }
    static bool is_sampled(const Turn& turn) { return turn.has(Turn::in_window) && turn.has(Turn::ordinary); }
    std::int64_t length_ns(TurnId id) const { return replay_.turns[id].end_ns - replay_.begin_ns(id); }

    bool has_time_range(const Segment& segment) const {
        return std::any_of(replay_.turns.begin() + segment.first, replay_.turns.begin() + segment.end,
                           [](const Turn& turn) { return turn.has(Turn::in_window); });
    }

    /// A rank may keep calls whose partners skip theirs, as the workers of a busy master do. The wait of such a call is
    /// unknown. If the windows have judged turns of similar length, it is treated as skipped: this raises its segment's
    /// entry in `longest_ns`, the longest skipped turn, so that it becomes ordinary.
    void count_unjudged_as_skipped(std::vector<std::int64_t>& longest_ns) const {
        constexpr std::ptrdiff_t fewest_alike = 4;
        std::vector<std::int64_t> sampled_ns;
        std::int64_t unjudged_ns = 0;
        for (TurnId id = lane_.first + 1; id < lane_.end; ++id) {
            const Turn& turn = replay_.turns[id];
            if (!turn.has_known_wait()) unjudged_ns += turn.call_ns();
            if (turn.has(Turn::in_window) && turn.has_known_wait() && !turn.has(Turn::starts_mpi))
                sampled_ns.push_back(length_ns(id));
        }
        const bool is_whole = gaps_.empty() && is_negligible(unjudged_ns, replay_.turns[lane_.end - 1].end_ns -
                                                                              replay_.turns[lane_.first].end_ns);
        if (is_whole || std::ssize(sampled_ns) < fewest_alike) return;
        std::ranges::nth_element(sampled_ns, sampled_ns.end() - fewest_alike);
        const std::int64_t alike_ns = 2 * sampled_ns.end()[-fewest_alike];
        for (TurnId id = lane_.first + 1; id < lane_.end; ++id) {
            if (replay_.turns[id].has_known_wait() || length_ns(id) > alike_ns) continue;
            std::int64_t& longest = longest_ns[replay_.turns[id].segment - first_segment_];
            longest = std::max(longest, length_ns(id));
        }
    }

    /// Marks the turns that are no longer than the longest turn that was skipped between the window before their
    /// segment and the window after it.
    void mark_ordinary_turns() {
        std::vector<std::int64_t> before(segments_.size() + 1), after(segments_.size() + 1);
        for (const Gap& gap : gaps_) {
            const std::size_t next = replay_.turns[gap.turn].segment - first_segment_;
            before[next] = after[next - 1] = gap.longest_turn_ns;
        }
        count_unjudged_as_skipped(before);
        for (std::size_t index = 0; index < segments_.size(); ++index)
            after[index] = std::max(after[index], before[index]);
        for (std::size_t index = 1; index < segments_.size(); ++index) {
            const std::size_t back = segments_.size() - 1 - index;
            if (!has_time_range(segments_[index - 1])) before[index] = std::max(before[index], before[index - 1]);
            if (!has_time_range(segments_[back + 1])) after[back] = std::max(after[back], after[back + 1]);
        }
        for (std::size_t index = 0; index < segments_.size(); ++index) {
            // Allow an eighth more: turns of the same code vary, so a window's longest may exceed that of a short gap.
            const std::int64_t longest_ns = std::max(before[index], after[index]) / 8 * 9;
            for (TurnId id = segments_[index].first; id < segments_[index].end && longest_ns > 0; ++id) {
                Turn& turn = replay_.turns[id];
                const bool is_once =
                    turn.has(Turn::starts_mpi | Turn::ends_mpi | Turn::unfinished) || turn.turn_class == 0;
                if (length_ns(id) <= longest_ns && !is_once) turn.flags |= Turn::ordinary;
            }
        }
    }

    /// The turns of a window that its partners' windows cover too. They are taken in whole steps, from one call that
    /// has needs to the next, and a step with an unjudged call is left out. Parts of steps would skew the ratio of work
    /// to waiting.
    std::vector<TurnId> shared_turns(const Segment& segment) const {
        std::vector<TurnId> shared;
        std::size_t whole = 0;
        bool has_begun = false;
        for (TurnId id = segment.first; id < segment.end; ++id) {
            const Turn& turn = replay_.turns[id];
            if (!turn.has_known_wait()) shared.resize(whole), has_begun = false;
            if (has_begun && is_sampled(turn)) shared.push_back(id);
            if (turn.has_known_wait() && !replay_.needs_of(id).empty()) whole = shared.size(), has_begun = true;
        }
        shared.resize(whole);
        return shared;
    }

    /// Chooses a window's typical turns. Normally they are the shared_turns(), provided that their call sites account
    /// for most of the window's time in calls. If not, the segment is no window. But if under half of the turns are
    /// shared, and the unjudged calls are too brief to hide any wait, as when the sender is far ahead, all ordinary
    /// turns of the window are taken.
    void choose_typical_turns(Segment& segment) {
        std::vector<TurnId> typical = shared_turns(segment), sampled;
        std::set<std::uint32_t> sites;
        for (const TurnId id : typical) sites.insert(format::mpi::site_of_class(replay_.turns[id].turn_class));
        std::int64_t all_ns = 0, unjudged_ns = 0, covered_lead_ns = 0;
        for (TurnId id = segment.first; id < segment.end; ++id) {
            const Turn& turn = replay_.turns[id];
            if (!is_sampled(turn)) continue;
            sampled.push_back(id);
            all_ns += length_ns(id);
            unjudged_ns += turn.has_known_wait() ? 0 : turn.call_ns();
            covered_lead_ns +=
                sites.contains(format::mpi::site_of_class(turn.turn_class)) ? turn.call_ns() : -turn.call_ns();
        }
        if (is_negligible(unjudged_ns, all_ns) && 2 * typical.size() < sampled.size()) {
            typical = std::move(sampled);
        } else if (covered_lead_ns <= 0) {
            return;
        }
        for (const TurnId id : typical) {
            Turn& turn = replay_.turns[id];
            turn.flags = (turn.flags & ~Turn::unmatched) | Turn::typical;
            segment.typical_ns += static_cast<double>(length_ns(id));
            segment.typical_call_ns += static_cast<double>(turn.call_ns());
            segment.typical_wait_ns += static_cast<double>(turn.wait_ns);
        }
        if (segment.typical_call_ns <= 0) segment.typical_call_ns = 1;
        if (segment.is_window()) windows_.push_back(&segment);
    }

    void divide_territory() {
        const auto first = std::find_if(replay_.turns.begin() + lane_.first, replay_.turns.begin() + lane_.end,
                                        [](const Turn& turn) { return turn.has(Turn::ordinary | Turn::gap); });
        for (std::size_t index = 0; index < windows_.size(); ++index) {
            Segment& window = *windows_[index];
            const std::int64_t end_ns = replay_.turns[window.end - 1].end_ns;
            window.territory.from_ns = index > 0 ? windows_[index - 1]->territory.to_ns : first[-1].end_ns;
            window.territory.to_ns =
                index + 1 < windows_.size()
                    ? end_ns + (replay_.begin_ns(windows_[index + 1]->first) - end_ns) / 2
                    : std::max(end_ns, gaps_.empty() ? 0 : replay_.turns[gaps_.back().turn].end_ns);
        }
    }

    /// Divides a gap, or a turn that is treated as skipped, among its stand-ins. Its length goes by their shares. Its
    /// measured time in calls goes by share times the part of each window that is spent in calls.
    void add_portions(TurnId id, std::int64_t in_calls_ns, std::span<const StandIns::Share> shares) {
        const std::int64_t from_ns = replay_.begin_ns(id), to_ns = replay_.turns[id].end_ns;
        if (to_ns <= from_ns) return;
        const double chosen = replay_.chosen_share(from_ns, to_ns);
        const std::size_t first = replay_.portions.size();
        double expected_ns = 0;
        for (const StandIns::Share& share : shares) {
            const Segment& own = **std::partition_point(windows_.begin(), windows_.end() - 1, [&](const Segment* one) {
                return one->territory.to_ns <= share.time_ns;
            });
            const double length_ns = share.share * static_cast<double>(to_ns - from_ns);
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
        if (!turn.has_known_wait() || is_represented(turn)) return;
        double weight =
            replay_.chosen_share(turn.start_ns, turn.wait_ns > 0 ? turn.start_ns + turn.wait_ns : turn.end_ns);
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
    std::vector<double> stood_for_ns_;  ///< By segment: the skipped time in calls that it stands for.
};

}  // namespace

void weigh_turns(Replay& replay, std::span<const std::vector<SkippedSamples>> samples_by_rank) {
    // Only some ranks of a large job have their samples read. Each other rank uses the stand-ins of the nearest such
    // rank before it.
    std::optional<StandIns> followed;
    for (const Lane& lane : replay.lanes) {
        const auto samples =
            lane.stands_for_rank ? std::span(samples_by_rank[lane.rank]) : std::span<const SkippedSamples>();
        LaneWeigher weigher(replay, lane);
        const std::optional<StandIns> own = weigher.find_windows(samples);
        if (!samples.empty()) followed = own;
        const bool follows = lane.stands_for_rank && followed && samples_by_rank.size() > most_ranks_with_samples;
        weigher.weigh(follows ? followed : own);
    }
}

}  // namespace mpisample::analysis
