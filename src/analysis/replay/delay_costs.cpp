// Traces each wait back to the work that caused it. The model is the delay cost of Böhme, Geimer, Wolf and Arnold,
// "Identifying the root causes of wait states in large-scale parallel applications" (ICPP 2010).
//
// Take the interval since the waiter and the late rank were last synchronised (see intervals.hpp). Both spent it either
// busy or waiting, so
//
//     wait = excess + inherited,   excess = the late rank's busy time less the waiter's,
//                                  inherited = the late rank's own waits less the waiter's earlier ones.
//
// A wait's *cost* is its own length, plus the later waiting that it caused. The cost is divided in that proportion. The
// share excess / wait is blamed on the late rank's work. The rest is added to the costs of the late rank's own waits in
// the interval. Those come earlier, so one sweep backwards from the end of the run settles all, and the total is
// conserved.
//
// We extend the model in two ways.
//
// - Jitter. A rank that only passes a delay on has a small excess by chance, as often above zero as below. Along a
//   chain of a hundred ranks, the positive ones would absorb the whole cost. So only the part of their net sum that
//   chance cannot explain is blamed.
// - Gaps. A chain of waits may lead back beyond the start of a window. Its cost then goes into that window's *pool*,
//   which is distributed like the costs of the window's waits whose intervals are fully known.

#include "analysis/replay/delay_costs.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "analysis/replay/intervals.hpp"

namespace mpisample::analysis {
namespace {

/// Finds the lanes that are like the master of a task farm, which takes requests from any worker. It waits because the
/// workers are busy, not because one is late. The test: most of its senders wait less than half as long as it waits for
/// any source.
std::vector<bool> find_idle_lanes(const Replay& replay) {
    std::vector<double> waiting(replay.lanes.size());
    for (TurnId id = 0; id < replay.turns.size(); ++id)
        waiting[replay.lane_number(id)] += replay.turns[id].weight * static_cast<double>(replay.turns[id].wait_ns);
    std::vector<bool> is_idle(replay.lanes.size());
    for (std::size_t number = 0; number < replay.lanes.size(); ++number) {
        std::vector<std::uint32_t> senders;
        double for_any = 0;
        for (TurnId id = replay.lanes[number].first; id < replay.lanes[number].end; ++id) {
            const Turn& turn = replay.turns[id];
            if (!turn.has(Turn::takes_any)) continue;
            for_any += turn.weight * static_cast<double>(turn.wait_ns);
            for (const Need& need : replay.needs_of(id)) {
                if (need.kind == Need::Kind::partner) senders.push_back(replay.lane_number(need.source));
            }
        }
        std::ranges::sort(senders);
        senders.erase(std::unique(senders.begin(), senders.end()), senders.end());
        const auto busy =
            std::ranges::count_if(senders, [&](std::uint32_t lane) { return 2 * waiting[lane] < for_any; });
        is_idle[number] = senders.size() > 1 && 2 * static_cast<std::size_t>(busy) > senders.size();
    }
    return is_idle;
}

class CostSweep {
public:
    explicit CostSweep(const Replay& replay)
        : replay_(replay),
          turns_(replay.turns),
          intervals_(replay),
          is_idle_(find_idle_lanes(replay)),
          waits_(turns_.size()),
          whole_waits_(replay.segments.size()),
          pools_(replay.segments.size()) {}

    DelayCosts run() && {
        for (TurnId id = 0; id < turns_.size(); ++id) {
            if (turns_[id].cause != no_turn) measure(id);
        }
        discount_jitter();
        sweep();
        drain_pools();
        for (TurnId id = 0; id < turns_.size(); ++id) {
            const Wait& wait = waits_[id];
            if (wait.blamed_ns <= 0) continue;
            const auto wait_ns = static_cast<float>(turns_[id].wait_ns);
            result_.delays.push_back({id, wait.interval_ns, std::min(wait_ns, wait.excess_ns),
                                      wait.interval_ns - wait_ns - wait.earlier_ns, wait.blamed_ns});
        }
        return std::move(result_);
    }

private:
    struct Wait {
        float interval_ns = 0;
        float excess_ns = 0;
        float earlier_ns = 0;    ///< The waiter's own waits in the interval.
        float blamed_share = 0;  ///< The share of its cost that is blamed on the late rank's own work.
        double blamed_ns = 0;    ///< The blamed cost. Until the sweep gets here, it collects cost from later waits.
        bool is_cut = false;     ///< A gap hides the start of its interval.
    };

    bool is_idle(TurnId id) const { return turns_[id].has(Turn::takes_any) && is_idle_[replay_.lane_number(id)]; }
    bool is_whole_wait(TurnId id) const {
        return turns_[id].cause != no_turn && turns_[id].has(Turn::typical) && !waits_[id].is_cut;
    }

    void measure(TurnId id) {
        const Turn& turn = turns_[id];
        const auto wait_ns = static_cast<double>(turn.wait_ns);
        const Intervals::Interval interval = intervals_.before_wait(id);
        const double earlier_ns = intervals_.waiting_before(id, interval.length_ns - turn.wait_ns).total_ns;
        const double inherited_ns = intervals_.waiting_before(turn.cause, interval.length_ns).total_ns - earlier_ns;
        waits_[id] = {static_cast<float>(interval.length_ns),
                      static_cast<float>(wait_ns - inherited_ns),
                      static_cast<float>(earlier_ns),
                      static_cast<float>(std::clamp(1 - inherited_ns / wait_ns, 0.0, 1.0)),
                      0,
                      interval.is_cut};
        if (is_whole_wait(id)) whole_waits_[turn.segment] += wait_ns;
    }

    /// Reduces the blame for excesses that are mere jitter. It looks at the waits of which a late lane passes on more
    /// than half. Negative excesses can only be chance, so they measure its variance. Each blamed share is scaled by
    ///
    ///     max(0, sum of all excesses - 2 sqrt(2 * sum of squares of the negative ones)) / sum of the positive ones.
    void discount_jitter() {
        struct Balance {
            double above = 0, net = 0, squares_below = 0;
        };
        std::vector<Balance> lanes(replay_.lanes.size());
        const auto passes_on = [&](TurnId id) { return turns_[id].cause != no_turn && waits_[id].blamed_share < 0.5; };
        for (TurnId id = 0; id < turns_.size(); ++id) {
            if (!passes_on(id) || waits_[id].is_cut) continue;
            Balance& lane = lanes[replay_.lane_number(turns_[id].cause)];
            const double limit_ns = static_cast<double>(turns_[id].wait_ns) / 2, excess_ns = waits_[id].excess_ns;
            if (excess_ns < -limit_ns) continue;
            lane.net += excess_ns;
            (excess_ns > 0 ? lane.above : lane.squares_below) += excess_ns > 0 ? excess_ns : excess_ns * excess_ns;
        }
        for (TurnId id = 0; id < turns_.size(); ++id) {
            if (!passes_on(id)) continue;
            const Balance& lane = lanes[replay_.lane_number(turns_[id].cause)];
            const double beyond_chance = lane.net - 2 * std::sqrt(2 * lane.squares_below);
            if (lane.above > 0)
                waits_[id].blamed_share *= static_cast<float>(std::max(0.0, beyond_chance / lane.above));
        }
    }

    /// Visits the turns from last to first, and divides each one's cost. The part that is passed on is spread over a
    /// range of the late lane's turns, in proportion to their waits. To do that in constant time, it is kept as a rate
    /// for each nanosecond of waiting, which is added where the sweep enters the range and subtracted where it leaves.
    void sweep() {
        std::vector<double> rate_changes(turns_.size()), rates(replay_.lanes.size());
        for (auto step = replay_.order.rbegin(); step != replay_.order.rend(); ++step) {
            const TurnId id = *step;
            const Turn& turn = turns_[id];
            Wait& wait = waits_[id];
            const double rate = rates[replay_.lane_number(id)] += rate_changes[id];
            const double cost_ns =
                std::exchange(wait.blamed_ns, 0) + replay_.counted_wait_ns(id) + rate * intervals_.wait_ns(id);
            if (cost_ns < 1e-3) continue;
            if (turn.cause == no_turn) {
                for (const Portion& portion : replay_.portions_of(id))
                    pools_[portion.window] +=
                        cost_ns * replay_.waiting_in(portion) / std::max(1.0, intervals_.wait_ns(id));
            } else if (is_idle(id)) {
                result_.idle_ns += cost_ns;
            } else if (wait.is_cut && turn.has(Turn::typical | Turn::ordinary) && whole_waits_[turn.segment] > 0) {
                pools_[turn.segment] += cost_ns;
            } else {
                const auto own = intervals_.waiting_before(turn.cause, std::llround(wait.interval_ns));
                wait.blamed_ns = own.total_ns > 0 ? cost_ns * wait.blamed_share : cost_ns;
                if (wait.blamed_ns == cost_ns) continue;
                const double passed_rate = (cost_ns - wait.blamed_ns) / own.total_ns;
                rate_changes[turn.cause - 1] += passed_rate;
                rate_changes[own.first - 1] -= passed_rate;
                waits_[own.first - 1].blamed_ns += passed_rate * own.partial_ns;
            }
        }
    }

    /// Visits a window's typical waits whose intervals no gap cuts, each with its share of the window's pool.
    template <typename Visit>
    void for_each_whole_wait(std::uint32_t segment, Visit visit) const {
        for (TurnId id = replay_.segments[segment].first; id < replay_.segments[segment].end; ++id) {
            if (is_whole_wait(id)) visit(id, static_cast<double>(turns_[id].wait_ns) / whole_waits_[segment]);
        }
    }

    using Flows = std::vector<std::vector<std::pair<std::uint32_t, double>>>;

    /// For each window, the windows to which it passes cost from its pool, each with its share.
    Flows find_flows() const {
        Flows flows(replay_.segments.size());
        for (std::uint32_t segment = 0; segment < flows.size(); ++segment) {
            std::map<std::uint32_t, double> shares;
            for_each_whole_wait(segment, [&](TurnId id, double share) {
                if (!is_idle(id) && waits_[id].blamed_share < 1)
                    shares[turns_[turns_[id].cause].segment] += share * (1 - waits_[id].blamed_share);
            });
            flows[segment].assign(shares.begin(), shares.end());
        }
        return flows;
    }

    /// Orders the windows so that each comes before the one to which it passes most. A chain of any length then drains
    /// in one round.
    static std::vector<std::uint32_t> upstream_first(const Flows& flows) {
        std::vector<std::uint32_t> order, path;
        std::vector<bool> is_seen(flows.size());
        for (std::uint32_t start = 0; start < flows.size(); ++start) {
            for (std::uint32_t at = start; !is_seen[at] && !flows[at].empty();) {
                is_seen[at] = true;
                path.push_back(at);
                at = std::ranges::max(flows[at], {}, [](const auto& flow) { return flow.second; }).first;
            }
            order.insert(order.end(), path.rbegin(), path.rend());
            path.clear();
        }
        std::ranges::reverse(order);
        return order;
    }

    void drain_pools() {
        constexpr int most_rounds = 200;
        const double all_ns = std::accumulate(pools_.begin(), pools_.end(), 0.0);
        if (all_ns <= 0) return;
        const Flows flows = find_flows();
        const std::vector<std::uint32_t> order = upstream_first(flows);
        std::vector<double> passed_through(pools_.size());
        double moved_ns = all_ns;
        for (int round = 0; round < most_rounds && moved_ns > all_ns / 1000; ++round) {
            moved_ns = 0;
            for (const std::uint32_t segment : order) {
                const double cost_ns = std::exchange(pools_[segment], 0);
                passed_through[segment] += cost_ns;
                moved_ns += cost_ns;
                for (const auto& [next, share] : flows[segment]) pools_[next] += cost_ns * share;
            }
        }
        for (std::uint32_t segment = 0; segment < flows.size(); ++segment) {
            const double cost_ns = passed_through[segment] + (flows[segment].empty() ? pools_[segment] : 0);
            if (cost_ns <= 0) continue;
            for_each_whole_wait(segment, [&](TurnId id, double share) {
                (is_idle(id) ? result_.idle_ns : waits_[id].blamed_ns) +=
                    cost_ns * share * (is_idle(id) ? 1 : waits_[id].blamed_share);
            });
        }
    }

    const Replay& replay_;
    const std::vector<Turn>& turns_;
    Intervals intervals_;
    std::vector<bool> is_idle_;        ///< By lane.
    std::vector<Wait> waits_;          ///< By turn.
    std::vector<double> whole_waits_;  ///< By segment: the sum of the waits that for_each_whole_wait() visits.
    std::vector<double> pools_;        ///< By segment: costs that cannot be traced further back because of a gap.
    DelayCosts result_;
};

}  // namespace

DelayCosts find_delay_costs(const Replay& replay) {
    return CostSweep(replay).run();
}

}  // namespace mpisample::analysis
