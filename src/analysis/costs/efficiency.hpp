#pragma once

// The efficiencies of the POP Centre of Excellence. docs/costs.md defines them.

#include <optional>
#include <span>
#include <vector>

#include "analysis/mpi_state/rank_times.hpp"

namespace mpisample::analysis {

/// One rank's time without the loading of the program and MPI's start and end.
struct RankWork {
    std::uint64_t working = 0;
    std::uint64_t useful = 0;       ///< Part of `working`: outside MPI's communication.
    std::uint64_t unknown = 0;      ///< Part of `useful`, though it may belong to any state.
    std::uint64_t team_size = 1;    ///< Its own thread, and those that were seen to wait in OpenMP.
    std::uint64_t team_useful = 0;  ///< What all those did outside MPI and OpenMP's waits.
    bool has_openmp = false;

    /// For time that has turned out to be waiting.
    void take_off(std::uint64_t waiting) {
        useful -= std::min(useful, waiting);
        team_useful -= std::min(team_useful, waiting);
    }
};

struct Efficiency {
    double parallel = 0, load_balance = 0, communication = 0;
    std::optional<double> openmp;
    std::optional<double> serialisation{}, transfer{};  ///< Their product is `communication`.
};

/// Whether the count is outside the loading of the program and MPI's start and end.
bool is_working(const MpiStacks& mpi, const Count& count);

class WorkMeter {
public:
    WorkMeter(const Profile& profile, const MpiStacks& mpi);
    RankWork measure(std::span<const Count> counts, const RankTimes& times) const;

private:
    const MpiStacks& mpi_;
    std::vector<bool> waits_in_openmp_;  ///< By stack.
};

/// Nothing if no rank did useful work. The periods that an ideal network would save divide `communication`.
std::optional<Efficiency> efficiency_of(std::span<const RankWork> ranks,
                                        std::optional<double> saved_by_ideal_network = std::nullopt);

}  // namespace mpisample::analysis
