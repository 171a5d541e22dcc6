#pragma once

// The time that OpenMP's threads lose, over all chosen ranks. Weights are in periods, summed over threads.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/costs/costs.hpp"
#include "analysis/waiting/code_paths.hpp"

namespace mpisample::analysis {

/// One region as one function opens it, without the regions that are nested in it.
struct OpenmpRegionCost {
    std::string function, opener;
    std::uint64_t working = 0, waiting = 0;
    double opening = 0;  ///< Part of `waiting`: what starting and ending the team cost every thread.
};

/// Code that a main thread ran outside all regions. An MPI call counts as a function.
struct SerialCode {
    std::string function, caller;
    double idle = 0;  ///< The workers' idle time while it ran.
};

/// By how many periods a rank's elapsed time would shrink if all threads of its teams worked all the time, by cause.
struct OpenmpLoss {
    double opening = 0;
    double waiting = 0;  ///< The rest of the waiting in regions.
    double uneven = 0;   ///< Part of `waiting`: explained by one thread having more work over the whole run.
    double serial = 0;

    void operator+=(const OpenmpLoss& other) {
        opening += other.opening, waiting += other.waiting, uneven += other.uneven, serial += other.serial;
    }
};

struct RankTeams {
    OpenmpLoss loss;
    std::size_t threads = 1;           ///< Of its largest team.
    std::uint64_t regions_opened = 0;  ///< 0 if the run does not say.
    double preempted = 0;              ///< The most that one of those threads lacked a CPU.
};

/// Each list has its largest loss first.
struct OpenmpSummary {
    std::vector<OpenmpRegionCost> regions;
    std::vector<SerialCode> serial;
    std::uint64_t waiting = 0, idle = 0;
    std::uint64_t total = 0;       ///< Of the threads that were seen in a team, apart from MPI's start and end.
    std::vector<RankTeams> ranks;  ///< Empty without OpenMP.

    /// Summed over ranks, by the function that opens a region or runs alone, and its caller.
    std::map<std::pair<std::string, std::string>, OpenmpLoss> losses;
};

/// Only `serial` needs the timelines.
OpenmpSummary summarize_openmp(const Profile& profile, const MpiStacks& mpi, const CodePaths& paths, const Costs& costs,
                               bool with_timelines);

}  // namespace mpisample::analysis
