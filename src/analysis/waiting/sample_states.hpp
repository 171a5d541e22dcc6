#pragma once

#include <cmath>

#include "analysis/mpi_state/rank_times.hpp"

namespace mpisample::analysis {

/// Assigns states to one rank's samples so that they add up to the corrected states in its RankTimes. The replay knows
/// how much of an MPI function's time was waiting, but not which samples that was. So the correction is spread evenly
/// over them.
class SampleStates {
public:
    SampleStates(const MpiStacks& mpi, const RankTimes& times)
        : mpi_(mpi), restated_(times.restated), owed_(times.restated.size()) {}

    /// Splits a count's weight among states, and calls `visit(state, weight)` for each part.
    template <typename Visit>
    void divide(const Count& count, Visit visit) {
        const State state = mpi_.state(count);
        const std::uint32_t call =
            mpi_.in_mpi(count.stack) ? mpi_.call_number(count.stack) : StateCorrection::outside_mpi;
        std::uint64_t left = count.weight;
        for (std::size_t index = 0; index < restated_.size(); ++index) {
            const StateCorrection& entry = restated_[index];
            if (entry.call != call || entry.from != state) continue;
            double& owed = owed_[index] += entry.share * static_cast<double>(left);
            const std::uint64_t moved = std::min(left, static_cast<std::uint64_t>(std::max(0.0, owed + 0.5)));
            owed -= static_cast<double>(moved);
            left -= moved;
            if (moved != 0) visit(entry.to, moved);
        }
        if (left != 0) visit(state, left);
    }

private:
    const MpiStacks& mpi_;
    std::span<const StateCorrection> restated_;
    std::vector<double> owed_;
};

}  // namespace mpisample::analysis
