#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

struct ThreadPlacement {
    std::uint32_t number = 0;  ///< In its process.
    std::string cpus;          ///< Those that it was allowed for longest, as in `0-3,8`.
    double demand = 0;         ///< The share of the rank's working time in which it ran or was ready to.
    double waiting = 0;        ///< Part of `demand`: it had no CPU.
};

struct RankPlacement {
    std::uint64_t node_cpus = 0;
    std::vector<ThreadPlacement> threads;
};

/// More busy threads are bound to some CPUs than those can run, while the node has others that none of them may use.
struct Crowding {
    std::string host, cpus;
    std::vector<std::uint32_t> ranks;
    std::size_t threads = 0, cpu_count = 0, unused_cpus = 0, node_cpus = 0;
    double waiting_share = 0;
};

RankPlacement measure_placement(const format::Contents& file, const MpiStacks& mpi, std::span<const Count> counts,
                                std::uint64_t working);

/// Takes one placement for each of Profile::ranks. Gives the worst first.
std::vector<Crowding> find_crowding(const Profile& profile, std::span<const RankPlacement> ranks);

}  // namespace mpisample::analysis
