#pragma once

// What OpenMP's threads lose, over all chosen ranks. Weights are in periods, summed over threads.

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

/// One region as one function opens it, without the regions that are nested in it.
struct OpenmpRegionCost {
    std::string function, opener;
    std::uint64_t working = 0, waiting = 0;
};

/// Code that a main thread ran outside all regions. An MPI call counts as a function.
struct SerialCode {
    std::string function, caller;
    double idle = 0;  ///< Of the workers meanwhile.
};

/// Each list has its largest loss first.
struct OpenmpSummary {
    std::vector<OpenmpRegionCost> regions;
    std::vector<SerialCode> serial;
    std::uint64_t waiting = 0, idle = 0;
    std::uint64_t total = 0;  ///< Of the threads that were seen in a team, apart from MPI's start and end.
};

/// Only `serial` needs the timelines.
OpenmpSummary summarize_openmp(const Profile& profile, const MpiStacks& mpi, bool with_timelines);

}  // namespace mpisample::analysis
