#include "analysis/waiting/delays.hpp"

#include <cmath>
#include <queue>

namespace mpisample::analysis {
namespace {

/// Only a rank's longest waits pass anything on, which keeps the work linear for a master with many workers.
constexpr std::size_t most_passing_waits = 16;

/// The rest is taken for noise. Otherwise a long chain would lose a little at each link.
constexpr double nearly_all = 0.8;

/// A lead counts from this many standard errors, and from this share of the waiting.
constexpr double least_errors = 3;
constexpr double least_lead = 0.1;

constexpr std::size_t not_settled = SIZE_MAX;

/// Waits are settled from the best explained one down, and each draws only on those before it. So nothing circles.
class DelaySearch {
public:
    explicit DelaySearch(const WaitGraph& graph) : graph_(graph), states_(graph.waits.size()) {
        for (const RankWaits& rank : graph.ranks) {
            auto& longest = longest_waits_.emplace_back(rank.waits);
            std::ranges::stable_sort(longest, std::greater<>(), &RankWaits::Share::amount);
            longest.resize(std::min(longest.size(), most_passing_waits));
        }
        for (std::uint32_t wait = 0; wait < states_.size(); ++wait) begin(wait);
        while (!queue_.empty()) {
            const std::uint32_t wait = queue_.top().second;
            queue_.pop();
            if (states_[wait].place == not_settled) settle(wait);
        }
    }

    Delays charge() && {
        Delays delays{std::vector<Delay>(graph_.ranks.size()), {}};
        std::vector<double> largest(graph_.ranks.size());
        for (auto wait = order_.rbegin(); wait != order_.rend(); ++wait) {
            const State& state = states_[*wait];
            const double amount = graph_.waits[*wait].amount * share_explained(state) + state.passed_on;
            const double direct = state.direct >= nearly_all ? amount : amount * state.direct / state.explained;
            if (is_idle(*wait)) {
                delays.for_any_source += amount;
                continue;
            }
            divide(*wait, direct, &Link::direct, [&](std::uint32_t rank, double part) {
                Delay& delay = delays.of_rank[rank];
                delay.caused += part;
                if (part <= largest[rank]) return;
                largest[rank] = part;
                delay.waiter = state.waiter;
                delay.lead = graph_.ranks[rank].work - graph_.ranks[state.waiter].work;
            });
            divide(*wait, amount - direct, &Link::passed, [&](std::uint32_t rank, double part) {
                double whole = 0;
                for_each_source(*wait, rank, [&](std::uint32_t, double explained) { whole += explained; });
                for_each_source(*wait, rank, [&](std::uint32_t source, double explained) {
                    states_[source].passed_on += part * explained / whole;
                });
            });
        }
        for (std::uint32_t wait = 0; wait < states_.size(); ++wait) {
            const bool takes_any = graph_.waits[wait].kind == Wait::Kind::any_source;
            const double open = 1 - share_explained(states_[wait]);
            if (takes_any) delays.for_any_source += open * (graph_.waits[wait].amount - graph_.waits[wait].doubtful);
            delays.open.push_back(takes_any ? 0 : open);
        }
        return delays;
    }

private:
    struct State {
        std::uint32_t waiter = 0;          ///< The median of its waiters.
        double typical = 0;                ///< What that one waited.
        double direct = 0, explained = 0;  ///< Shares of the wait.
        std::uint32_t origin = 0;          ///< The rank with which most of it began.
        std::size_t place = not_settled;
        double passed_on = 0;  ///< From later waits.
    };

    /// The shares of a wait that one partner explains by its own work, and by having been held up.
    struct Link {
        double direct = 0, passed = 0;
        std::uint32_t origin = 0;
    };

    static double share_explained(const State& state) { return state.explained >= nearly_all ? 1 : state.explained; }

    double amount_in(std::uint32_t wait, std::uint32_t rank) const {
        const auto& waiters = graph_.waits[wait].waiters;
        const auto found = std::ranges::lower_bound(waiters, rank, {}, &Wait::Waiter::rank);
        return found != waiters.end() && found->rank == rank ? found->amount : 0;
    }

    /// The settled waits of a partner that made it late for `wait`. What the waiter shared with it delayed both alike.
    template <typename Visit>
    void for_each_source(std::uint32_t wait, std::uint32_t partner, Visit visit) const {
        const State& state = states_[wait];
        for (const auto [source, amount] : longest_waits_[partner]) {
            if (states_[source].place >= state.place || states_[source].origin == state.waiter) continue;
            const double own = amount - amount_in(source, state.waiter);
            if (own > 0) visit(source, own * share_explained(states_[source]));
        }
    }

    Link link(std::uint32_t wait, std::uint32_t partner) const {
        const State& state = states_[wait];
        const RankWaits& late = graph_.ranks[partner];
        const RankWaits& early = graph_.ranks[state.waiter];
        const double gap = state.typical - amount_in(wait, partner);
        if (gap <= 0) return {};
        double shared = 0;
        for (const auto [other, amount] : longest_waits_[partner])
            shared += std::min(amount, amount_in(other, state.waiter));
        const double waited = std::max(gap, early.waiting - shared);
        const double lead = late.work - early.work;
        const double variance = late.sample_weight * std::min(late.work, late.waiting) +
                                early.sample_weight * std::min(early.work, early.waiting);
        const bool leads = lead > least_errors * std::sqrt(variance) && lead > least_lead * gap;
        const double direct = leads ? std::min(1.0, lead / waited) : 0;

        double held_up = 0, most = 0;
        std::uint32_t origin = partner;
        for_each_source(wait, partner, [&](std::uint32_t source, double explained) {
            held_up += explained;
            if (explained > most) most = explained, origin = states_[source].origin;
        });
        const double passed = std::min(1 - direct, held_up / waited);
        const double scale = gap / state.typical;
        return {scale * direct, scale * passed, direct >= passed ? partner : origin};
    }

    void consider(std::uint32_t wait, std::uint32_t partner) {
        State& state = states_[wait];
        if (state.place != not_settled || state.typical <= 0) return;
        const Link found = link(wait, partner);
        state.direct = std::max(state.direct, found.direct);
        if (found.direct + found.passed <= state.explained) return;
        state.explained = found.direct + found.passed;
        state.origin = found.origin;
        queue_.emplace(state.explained, wait);
    }

    void begin(std::uint32_t number) {
        const Wait& wait = graph_.waits[number];
        if (wait.kind == Wait::Kind::unknown) return;
        std::vector<Wait::Waiter> waiters = wait.waiters;
        std::ranges::stable_sort(waiters, {}, &Wait::Waiter::amount);
        double passed = 0;
        for (const auto [rank, amount] : waiters) {
            states_[number].waiter = rank;
            states_[number].typical = amount;
            if (2 * (passed += amount) >= wait.amount) break;
        }
        for (const std::uint32_t partner : wait.partners) consider(number, partner);
    }

    void settle(std::uint32_t wait) {
        states_[wait].place = order_.size();
        order_.push_back(wait);
        for (const auto [rank, amount] : graph_.waits[wait].waiters) {
            if (amount < longest_waits_[rank].back().amount) continue;
            for (const std::uint32_t later : graph_.waits_for_rank[rank]) consider(later, rank);
        }
    }

    /// A master that waits for any of its busy workers is idle by design. A few that stand out do hold it up.
    bool is_idle(std::uint32_t number) const {
        const Wait& wait = graph_.waits[number];
        if (wait.kind != Wait::Kind::any_source) return false;
        const State& state = states_[number];
        const auto is_late = [&](std::uint32_t partner) {
            const Link found = link(number, partner);
            return 2 * (state.direct > 0 ? found.direct : found.passed) >=
                   (state.direct > 0 ? state.direct : state.explained);
        };
        const auto others = std::ssize(wait.partners) - std::ranges::binary_search(wait.partners, state.waiter);
        return 2 * std::ranges::count_if(wait.partners, is_late) > others;
    }

    /// The latest partner decides how long a wait lasts, so those that are far less late get nothing.
    template <typename Give>
    void divide(std::uint32_t wait, double amount, double Link::*share, Give give) const {
        if (amount <= 0) return;
        const std::vector<std::uint32_t>& partners = graph_.waits[wait].partners;
        std::vector<double> weights;
        weights.reserve(partners.size());
        for (const std::uint32_t partner : partners) weights.push_back(link(wait, partner).*share);
        const double most = std::ranges::max(weights);
        double whole = 0;
        for (double& weight : weights) whole += weight = 2 * weight >= most ? weight * weight : 0;
        for (std::size_t i = 0; i < partners.size(); ++i) {
            if (weights[i] > 0) give(partners[i], amount * weights[i] / whole);
        }
    }

    const WaitGraph& graph_;
    std::vector<State> states_;
    std::vector<std::vector<RankWaits::Share>> longest_waits_;
    std::priority_queue<std::pair<double, std::uint32_t>> queue_;
    std::vector<std::uint32_t> order_;
};

}  // namespace

Delays find_delays(const WaitGraph& graph) {
    return DelaySearch(graph).charge();
}

}  // namespace mpisample::analysis
