// Turns delays into blame on code. find_delay_costs() tells which rank was late, over which interval, and at what cost.
// For each delay, the mixes (see mixes.hpp) then tell which code the late rank and the waiter ran in that interval, and
// ExcessDivider gives the cost to the code in which the late rank spent more time.

#include "analysis/waiting/blame.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/waiting/excess.hpp"
#include "format/turn_meter.hpp"
#include "model/parallel.hpp"

namespace mpisample::analysis {
namespace {

std::vector<double> mean_turn_lengths(const Replay& replay) {
    std::vector<double> lengths_ns;
    lengths_ns.reserve(replay.lanes.size());
    for (const Lane& lane : replay.lanes) {
        double turns = 1;
        for (TurnId id = lane.first; id < lane.end; ++id) turns += replay.turns[id].weight;
        lengths_ns.push_back(static_cast<double>(replay.turns[lane.end - 1].end_ns - replay.turns[lane.first].end_ns) /
                             turns);
    }
    return lengths_ns;
}

/// How many delays to compare in all. Each costs time in proportion to the size of its mixes, so fewer are taken from a
/// program whose stacks nearly all differ.
double delays_to_compare(const ReplayedRun& run) {
    constexpr double most_delays = 1 << 16, most_parts = 1 << 25;
    double parts = 1;
    for (const Work& work : run.work) parts += static_cast<double>(work.own.parts.size());
    return std::min(most_delays, most_parts * static_cast<double>(run.work.size()) / parts);
}

/// Finds the code behind each late rank's delays.
class CauseFinder {
public:
    CauseFinder(ReplayedRun& run, std::span<const Delay> delays)
        : run_(run), replay_(run.replay), by_rank_(run.times.size()), costs_ns_(run.times.size()) {
        for (const Delay& delay : delays) {
            const std::uint32_t rank = replay_.lane_of(replay_.turns[delay.waiter].cause).rank;
            by_rank_[rank].push_back(&delay);
            costs_ns_[rank] += delay.cost_ns;
        }
        all_ns_ = std::accumulate(costs_ns_.begin(), costs_ns_.end(), 0.0);
        run.read_class_mixes(ranks_to_read());
    }

    std::vector<Cause> causes_of(std::uint32_t rank, ExcessDivider& divider) const {
        // Delays at one call site and of similar size (within a factor of 4) are assumed to have the same causes. They
        // are compared as a group, so that their sampling noise cancels.
        std::map<std::tuple<Cause::Sort, bool, std::uint32_t, int>, std::vector<const Delay*>> kinds;
        for (const Delay* delay : by_rank_[rank]) {
            const Turn& late = replay_.turns[replay_.turns[delay->waiter].cause];
            const bool is_read = run_.class_mixes(rank) != nullptr;
            kinds[{sort_of(*delay), has_idle_waiter(*delay), is_read ? format::mpi::site_of_class(late.turn_class) : 0,
                   is_read ? std::ilogb(std::max(1.0F, delay->excess_ns)) / 2 : 0}]
                .push_back(delay);
        }
        std::vector<Cause> causes;
        for (auto& [kind, delays] : kinds) {
            const double cost_ns = cost_of(delays);
            for (const auto& [place, share] : divider.divide(compare_some(std::move(delays), cost_ns)))
                causes.push_back(
                    {rank, std::get<Cause::Sort>(kind), std::get<bool>(kind), place, share * run_.periods(cost_ns)});
        }
        return causes;
    }

    Cause::Sort sort_of(const Delay& delay) const {
        constexpr double shortest_stall_ns = 1e8, usual_turns_in_a_stall = 20;
        const Turn& turn = replay_.turns[delay.waiter];
        if (turn.has(Turn::late_progress)) return Cause::Sort::late_progress;
        const double least_ns =
            std::max<double>({shortest_stall_ns, delay.waiter_busy_ns,
                              usual_turns_in_a_stall * mean_turn_ns_[replay_.lane_number(turn.cause)]});
        return delay.excess_ns >= least_ns && !turn.has(Turn::typical) ? Cause::Sort::stall : Cause::Sort::more_work;
    }

private:
    /// Whether the waiter's own work in the interval is negligible beside the excess, which suggests that the ranks
    /// work one after another. The bound is stricter for a collective: all ranks leave the previous one together, so
    /// even a little work of the waiter's was done in parallel.
    bool has_idle_waiter(const Delay& delay) const {
        return (replay_.turns[delay.waiter].has(Turn::collective) ? 32.0F : 4.0F) * delay.waiter_busy_ns <
               delay.excess_ns;
    }

    static double cost_of(std::span<const Delay* const> delays) {
        return std::accumulate(delays.begin(), delays.end(), 0.0,
                               [](double sum, const Delay* delay) { return sum + delay->cost_ns; });
    }

    std::uint32_t waiting_rank(const Delay& delay) const { return replay_.lane_of(delay.waiter).rank; }

    /// The ranks whose samples are read: ReplayedRun::sample_of_ranks(), plus the late ranks with the highest costs,
    /// each with the waiter of its costliest delay.
    std::vector<bool> ranks_to_read() const {
        constexpr std::size_t most_late_ranks = 96;
        std::vector<bool> wanted = run_.sample_of_ranks();
        std::vector<std::uint32_t> order(by_rank_.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater<>{}, [&](std::uint32_t rank) { return costs_ns_[rank]; });
        order.resize(std::min(order.size(), most_late_ranks));
        for (const std::uint32_t rank : order) {
            if (by_rank_[rank].empty()) break;
            wanted[rank] = true;
            wanted[waiting_rank(*std::ranges::max(by_rank_[rank], {}, &Delay::cost_ns))] = true;
        }
        return wanted;
    }

    bool has_both_mixes(const Delay& delay) const {
        return run_.class_mixes(waiting_rank(delay)) != nullptr &&
               run_.class_mixes(replay_.lane_of(replay_.turns[delay.waiter].cause).rank) != nullptr;
    }

    /// Sums the late rank's time in each mix less the waiter's, over a sample of the delays, since there may be
    /// millions. It is systematic sampling in proportion to cost: one pick for every `step_ns` of the cumulative cost.
    MixTimes compare_some(std::vector<const Delay*> delays, double cost_ns) const {
        constexpr double most_of_a_kind = 1 << 10;
        if (std::ranges::any_of(delays, [&](const Delay* delay) { return has_both_mixes(*delay); }))
            std::erase_if(delays, [&](const Delay* delay) { return !has_both_mixes(*delay); });
        const double step_ns =
            cost_of(delays) / std::clamp(std::ceil(delays_to_compare_ * cost_ns / all_ns_), 1.0, most_of_a_kind);
        MixTimes times;
        double owed = 0.5;
        for (const Delay* delay : delays) {
            owed += delay->cost_ns / step_ns;
            const double steps = std::floor(owed);
            if (steps < 1) continue;
            owed -= steps;
            const Turn& turn = replay_.turns[delay->waiter];
            const bool by_class = has_both_mixes(*delay);
            add_busy_time(turn.cause, std::llround(delay->interval_ns), steps, by_class, times);
            add_busy_time(delay->waiter, std::llround(delay->interval_ns) - turn.wait_ns, -steps, by_class, times);
        }
        return times;
    }

    /// Adds `factor` times a lane's busy time in the `length_ns` before the call of turn `last`. A gap contributes the
    /// typical turns of its windows. Without `by_class`, every stretch takes the mix of the rank's whole work.
    void add_busy_time(TurnId last, std::int64_t length_ns, double factor, bool by_class, MixTimes& times) const {
        const std::int64_t from_ns = replay_.turns[last].start_ns - length_ns;
        std::map<std::uint32_t, double> in_windows_ns;
        for (TurnId id = last; id > replay_.lane_of(last).first && replay_.turns[id].end_ns > from_ns; --id) {
            if (!replay_.turns[id].has(Turn::gap)) {
                add_turn(id, {from_ns, replay_.turns[last].start_ns}, factor, by_class, times);
                continue;
            }
            const auto inside_ns =
                static_cast<double>(replay_.turns[id].end_ns - std::max(from_ns, replay_.begin_ns(id)));
            for (const Portion& portion : replay_.portions_of(id)) {
                in_windows_ns[portion.window] += (portion.length_ns - replay_.waiting_in(portion)) * inside_ns /
                                                 static_cast<double>(replay_.stretch_ns(id));
            }
        }
        for (const auto& [number, busy_ns] : in_windows_ns) {
            const Segment& window = replay_.segments[number];
            const double scale = factor * busy_ns / std::max(1.0, window.typical_ns - window.typical_wait_ns);
            for (TurnId id = window.first; id < window.end; ++id) {
                if (replay_.turns[id].has(Turn::typical)) add_turn(id, {INT64_MIN, INT64_MAX}, scale, by_class, times);
            }
        }
    }

    void add_turn(TurnId id, model::TimeSpan span, double factor, bool by_class, MixTimes& times) const {
        const Turn& turn = replay_.turns[id];
        const std::uint32_t rank = replay_.lane_of(id).rank;
        const auto inside = [&](std::int64_t begin_ns, std::int64_t end_ns) {
            return factor * static_cast<double>(std::max<std::int64_t>(
                                0, std::min(end_ns, span.to_ns) - std::max(begin_ns, span.from_ns)));
        };
        const ClassMixes* const mixes = by_class ? run_.class_mixes(rank) : nullptr;
        const Mix* const mix = mixes != nullptr ? run_.mix_of_stretch(id) : &run_.work[rank].own;
        times.add(mix != nullptr ? mix : &unseen_code_, inside(replay_.begin_ns(id), turn.start_ns));
        if (mixes != nullptr && turn.has_known_wait())
            times.add(mixes->of_call(turn.turn_class, turn.end_ns), inside(turn.start_ns + turn.wait_ns, turn.end_ns));
    }

    const ReplayedRun& run_;
    const Replay& replay_;
    std::vector<std::vector<const Delay*>> by_rank_;
    std::vector<double> costs_ns_;                                   ///< By rank.
    std::vector<double> mean_turn_ns_ = mean_turn_lengths(replay_);  ///< By lane.
    double delays_to_compare_ = delays_to_compare(run_);
    double all_ns_ = 0;

    /// The mix of stretches that have no sample. Without it, their delays would be blamed on whatever other code has
    /// samples.
    const Mix unseen_code_{{{CodePaths::place(0, CodePaths::Activity::running), 1}}, 1, 1};
};

/// Caps the blame on each place at what is physically possible. Code cannot delay each of the other ranks for longer
/// than it ran, including the time for which it was preempted:
///
///     blame <= (ranks - 1) * time in that place, summed over ranks
///
/// For late progress the factor is `ranks`, since such code may delay its own rank too.
void limit_to_own_time(const ReplayedRun& run, std::vector<std::vector<Cause>>& by_rank) {
    std::vector<double> spent(4 * run.paths->size()), needed(spent.size());
    const auto ranks = static_cast<double>(by_rank.size());
    for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
        const Mix& lasted = run.work[rank].lasted;
        for (const auto& [place, share] : lasted.parts) spent[place] += share * lasted.periods;
        for (const Cause& cause : by_rank[rank])
            needed[cause.place] +=
                cause.periods / (cause.sort == Cause::Sort::late_progress ? ranks : std::max(1.0, ranks - 1));
    }
    for (std::vector<Cause>& causes : by_rank) {
        for (Cause& cause : causes) {
            // `spent` lacks the work of other threads and the polling during a transfer, so those places are not
            // capped.
            if (spent[cause.place] > 0 && !run.ends_turns(CodePaths::path_of(cause.place)))
                cause.periods *= std::min(1.0, spent[cause.place] / needed[cause.place]);
        }
    }
}

void blame_delays(ReplayedRun& run, Blame& blame) {
    const Replay& replay = run.replay;
    DelayCosts costs = find_delay_costs(replay);
    const CauseFinder finder(run, costs.delays);
    std::vector<ExcessDivider> dividers(model::worker_count(run.profile.selection.jobs), ExcessDivider(*run.paths));
    std::vector<std::vector<Cause>> by_rank(run.times.size());
    model::for_each_index(by_rank.size(), run.profile.selection.jobs, "blaming",
                          [&](std::size_t rank, unsigned worker) {
                              by_rank[rank] = finder.causes_of(static_cast<std::uint32_t>(rank), dividers[worker]);
                          });
    limit_to_own_time(run, by_rank);
    double blamed = 0;
    for (const std::vector<Cause>& causes : by_rank) {
        for (const Cause& cause : causes) {
            if (CodePaths::path_of(cause.place) == 0) continue;
            blame.causes.push_back(cause);
            blame.charges.add(cause.rank, cause.place, cause.periods);
            blamed += cause.periods;
        }
    }
    for (const Delay& delay : costs.delays) {
        blame.is_stall.push_back(finder.sort_of(delay) == Cause::Sort::stall);
        const TurnId late = replay.turns[delay.waiter].cause;
        const std::int64_t arrival_ns = replay.turns[late].start_ns;
        blame.charges.add_time(replay.lane_of(late).rank,
                               replay.extent(delay.waiter, {arrival_ns - std::llround(delay.interval_ns), arrival_ns}),
                               run.periods(delay.cost_ns));
    }
    for (const RankTimes& times : run.times) blame.waiting += static_cast<double>(times.states.of(State::mpi_wait));
    blame.for_any_source = run.periods(costs.idle_ns);
    blame.unexplained = std::max(0.0, blame.waiting - blamed - blame.for_any_source);
    blame.delays = std::move(costs.delays);
}

}  // namespace

Blame::Blame(ReplayedRun& run) : charges(run), ranks(run.times.size()), knows_causes(run.has_calls()) {
    if (knows_causes) {
        blame_delays(run, *this);
    } else {
        blame_what_ran_meanwhile(run, *this);
    }
}

std::string Blame::warning() const {
    if (ranks < 2) return "blame compares ranks, and only one is chosen; choose those that wait too, and use --by rank";
    if (waiting < 1) return "no rank waited in MPI, so there is nothing to blame";
    if (20 * (unexplained + for_any_source) < waiting) return "";
    const char* const reason = for_any_source > unexplained ? "it was for any source, with no rank standing out"
                               : knows_causes               ? "the calls that it was for are not recorded or not chosen"
                                                            : "no chosen rank was working meanwhile";
    return fmt::format("{:.0f}% of the waiting is charged to nobody, {}because {}",
                       std::min(100.0, 100 * (unexplained + for_any_source) / waiting),
                       unexplained > 0 && for_any_source > 0 ? "mostly " : "", reason);
}

}  // namespace mpisample::analysis
