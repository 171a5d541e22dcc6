#include "analysis/report/difference.hpp"

#include <cmath>
#include <map>

#include "analysis/report/call_graph.hpp"
#include "analysis/report/spreads.hpp"

namespace mpisample::analysis {

Difference compare(const Compared& runs) {
    Difference difference;
    std::map<std::string, Difference::Function> by_name;
    for (std::size_t side = 0; side < runs.size(); ++side) {
        const Profile& profile = runs[side]->profile();
        for (const RankTimes& times : measure_ranks(profile, runs[side]->mpi())) {
            for (std::size_t state = 0; state < state_count; ++state) {
                difference.states[state][side] +=
                    profile.amount(times.states[state]) / static_cast<double>(profile.ranks.size());
            }
        }
        for (const CallGraph::Function& function : build_call_graph(*runs[side]).functions) {
            Difference::Function& change = by_name[function.name];
            change.name = function.name;
            change.self[side] = profile.amount(function.self);
            change.total[side] = profile.amount(function.total);
        }
    }
    for (auto& [name, change] : by_name) difference.functions.push_back(std::move(change));
    sort_largest_first(difference.functions, [](const Difference::Function& change) {
        return std::pair(std::abs(change.self[1] - change.self[0]), std::abs(change.total[1] - change.total[0]));
    });
    return difference;
}

}  // namespace mpisample::analysis
