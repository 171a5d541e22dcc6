#include "analysis/waiting/who_waits.hpp"

#include <map>
#include <tuple>

#include "analysis/report/spreads.hpp"

namespace mpisample::analysis {

std::vector<DirectWait> direct_waits(std::span<const Wait> waits) {
    using Ranks = std::vector<std::uint32_t>;
    std::map<std::tuple<Wait::Kind, Ranks, Ranks>, double> amounts;
    for (const Wait& wait : waits) {
        if (wait.amount <= wait.doubtful) continue;
        const bool is_common = wait.kind == Wait::Kind::collective || wait.kind == Wait::Kind::finalize;
        const double longest = std::ranges::max(wait.waiters, {}, &Wait::Waiter::amount).amount;
        for (const bool waits_long : {true, false}) {
            Ranks waiters, awaited;
            double amount = 0;
            for (const Wait::Waiter& waiter : wait.waiters) {
                if (waiter.amount <= 0 || waits_long == (is_common && 2 * waiter.amount < longest)) continue;
                waiters.push_back(waiter.rank);
                amount += waiter.amount;
            }
            if (waiters.empty()) continue;
            if (is_common && (waits_long || waiters.size() == 1)) {
                std::ranges::set_difference(wait.partners, waiters, std::back_inserter(awaited));
            } else if (is_common || wait.kind == Wait::Kind::peers) {
                awaited = wait.partners;
            }
            amounts[{wait.kind, waiters, awaited}] += amount * (1 - wait.doubtful / wait.amount);
        }
    }
    std::vector<DirectWait> found;
    found.reserve(amounts.size());
    for (const auto& [key, amount] : amounts)
        found.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), amount});
    sort_largest_first(found, &DirectWait::amount);
    return found;
}

}  // namespace mpisample::analysis
