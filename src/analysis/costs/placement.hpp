#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"
#include "runtimes/math_libraries.hpp"

namespace mpisample::analysis {

struct ThreadPlacement {
    std::uint32_t number = 0;  ///< In its process.
    std::string cpus;          ///< The affinity that it had for the longest time, as in `0-3,8`.
    double demand = 0;         ///< The share of the rank's working time in which it ran or was ready to.
    double waiting = 0;        ///< Part of `demand`: it had no CPU.
    double working = 0;        ///< Part of `demand`: outside MPI.
    runtimes::ThreadPool pool{};
};

struct RankPlacement {
    std::uint64_t node_cpus = 0;
    std::vector<ThreadPlacement> threads;
};

/// A set of CPUs to which more busy threads are bound than it can run. A thread is *busy* if its demand is at least a
/// half.
struct Crowding {
    std::string host, cpus;
    std::vector<std::size_t> ranks;  ///< In Profile::ranks.
    std::size_t threads = 0, cpu_count = 0, unused_cpus = 0, node_cpus = 0;
    double waiting_share = 0;
    bool overfills_node = false;  ///< The node has too few CPUs, so no other binding would help.
    runtimes::ThreadPool pool{};  ///< The thread pool to which most of these threads belong, of those in a known one.
    std::size_t pool_threads = 0;
};

/// It must not outlive `mpi`.
class PlacementMeter {
public:
    PlacementMeter(const Profile& profile, const MpiStacks& mpi);
    RankPlacement measure(const format::Contents& file, std::span<const Count> counts, std::uint64_t working) const;

private:
    const MpiStacks& mpi_;
    std::vector<runtimes::ThreadPool> pools_;  ///< By frame.

    /// By stack: the frame that tells which library's pool the thread belongs to.
    std::vector<FrameId> pool_frames_;
};

/// Takes one placement for each of Profile::ranks. Gives the worst first.
std::vector<Crowding> find_crowding(const Profile& profile, std::span<const RankPlacement> ranks);

}  // namespace mpisample::analysis
