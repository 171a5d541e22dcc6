#include "analysis/report/difference.hpp"

#include <cmath>
#include <map>
#include <mutex>
#include <set>

#include "analysis/report/call_graph.hpp"
#include "analysis/report/spreads.hpp"
#include "base/text.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::analysis {

namespace {

/// Scores a change of a function's total time as change^2 / total. So the function whose work has doubled ranks above
/// its callers, which have the same change in a larger total.
double change_in_callees(const Difference::Function& function) {
    const double change = std::abs(function.total[1] - function.total[0]);
    return change == 0 ? 0 : change * change / std::max(function.total[0], function.total[1]);
}

bool only_starts_program(const CallGraph::Function& function) {
    return function.name == "_start" || function.name == "main" ||
           runtimes::library_kind(base::base_name(function.module)) == runtimes::LibraryKind::system;
}

void add_states(const Profile& profile, const MpiStacks& mpi, std::size_t side, Difference& difference) {
    StateWeights states{};
    std::uint64_t without_cpu = 0;
    std::mutex mutex;
    profile.for_each_rank("measuring ranks", [&](std::size_t, model::RankReader& rank, unsigned) {
        const std::vector<Count> counts = rank.counts();
        const RankTimes times = measure_rank(mpi, counts);
        const std::lock_guard lock(mutex);
        for (const Count& count : counts) {
            if (times.is_rank_thread(count))
                (count.kind == SampleKind::preempted ? without_cpu : states.of(mpi.state(count))) += count.weight;
        }
    });
    const auto ranks = static_cast<double>(std::max<std::size_t>(1, profile.ranks.size()));
    for (std::size_t state = 0; state < state_count; ++state)
        difference.states[state][side] = profile.amount(states[state]) / ranks;
    difference.without_cpu[side] = profile.amount(without_cpu) / ranks;
}

}  // namespace

Difference compare(const Compared& runs) {
    Difference difference;
    std::map<std::string, Difference::Function> by_name;
    std::set<std::string> starters;
    for (std::size_t side = 0; side < runs.size(); ++side) {
        const Profile& profile = runs[side]->profile();
        add_states(profile, runs[side]->mpi(), side, difference);
        for (const CallGraph::Function& function : build_call_graph(*runs[side]).functions) {
            Difference::Function& change = by_name[function.name];
            if (only_starts_program(function)) starters.insert(function.name);
            change.name = function.name;
            change.self[side] = profile.amount(function.self);
            change.total[side] = profile.amount(function.total);
        }
    }
    for (auto& [name, change] : by_name) difference.functions.push_back(std::move(change));
    sort_largest_first(difference.functions, [&](const Difference::Function& change) {
        const double own = std::abs(change.self[1] - change.self[0]);
        return std::tuple(std::max(own, starters.contains(change.name) ? 0 : change_in_callees(change)), own,
                          std::abs(change.total[1] - change.total[0]));
    });
    return difference;
}

}  // namespace mpisample::analysis
