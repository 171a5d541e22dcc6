#pragma once

// The parallel efficiencies of the POP (Performance Optimisation and Productivity) Centre of Excellence. A rank's
// *useful* time is that outside MPI. docs/costs.md has the details.
//
//     load balance  = mean useful / most useful         serialisation = most useful / run time on an ideal network
//     communication = most useful / run time            transfer      = run time on an ideal network / run time
//     parallel      = load balance * communication

#include <optional>
#include <span>
#include <vector>

#include "analysis/mpi_state/rank_times.hpp"

namespace mpisample::analysis {

/// One rank's time without the loading of the program and MPI's start and end.
struct RankWork {
    std::uint64_t working = 0;
    std::uint64_t useful = 0;       ///< Part of `working`: outside MPI's communication.
    std::uint64_t unknown = 0;      ///< Part of `useful`: samples of unknown state, which may really be MPI.
    std::uint64_t team_size = 1;    ///< Its own thread, and those that were seen to wait in OpenMP.
    std::uint64_t team_useful = 0;  ///< The time of all those threads outside MPI and OpenMP's waits.
    bool has_openmp = false;

    /// Deducts time outside MPI that the replay has found to be waiting, such as sleeps between polls.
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

/// Empty if no rank did useful work, or if over half of that is of unknown state. With the periods that an ideal
/// network would save, `communication` is also split into its two factors.
std::optional<Efficiency> efficiency_of(std::span<const RankWork> ranks,
                                        std::optional<double> saved_by_ideal_network = std::nullopt);

}  // namespace mpisample::analysis
