#pragma once

#include <cmath>

#include "analysis/mpi_state/rank_times.hpp"

namespace mpisample::analysis {

/// Gives one rank's samples states that add up to those of its RankTimes. The replay knows how much of a function's
/// time was waiting, but not which of its samples were, so it spreads the difference evenly.
class SampleStates {
public:
    SampleStates(const MpiStacks& mpi, const RankTimes& times)
        : mpi_(mpi), restated_(times.restated), owed_(times.restated.size()) {}

    /// Visits one or two states, each with its part of the weight.
    template <typename Visit>
    void divide(const Count& count, Visit visit) {
        const State state = mpi_.state(count);
        const std::uint32_t call = mpi_.in_mpi(count.stack) ? mpi_.call_number(count.stack) : Restated::outside_mpi;
        const auto entry =
            std::ranges::find_if(restated_, [&](const Restated& one) { return one.call == call && one.from == state; });
        std::uint64_t moved = 0;
        if (entry != restated_.end()) {
            double& owed = owed_[entry - restated_.begin()] += entry->share * static_cast<double>(count.weight);
            moved = std::min(count.weight, static_cast<std::uint64_t>(std::max(0.0, owed + 0.5)));
            owed -= static_cast<double>(moved);
        }
        if (moved != 0) visit(entry->to, moved);
        if (moved != count.weight) visit(state, count.weight - moved);
    }

private:
    const MpiStacks& mpi_;
    std::span<const Restated> restated_;
    std::vector<double> owed_;
};

}  // namespace mpisample::analysis
