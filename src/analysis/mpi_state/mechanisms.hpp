#pragma once

// The algorithms and transports that the samples inside MPI show.

#include <string>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

struct AlgorithmCost {
    std::string call, algorithm;
    std::uint64_t weight = 0;
};

/// MPI also polls transports that carry nothing, so only `moving` shows that one was used.
struct TransportCost {
    std::string name;
    std::uint64_t moving = 0, polling = 0;
};

/// Both have their largest entry first.
struct Mechanisms {
    std::vector<AlgorithmCost> algorithms;
    std::vector<TransportCost> transports;  ///< Where no frame names one, a single entry says so.
};

Mechanisms find_mechanisms(const Profile& profile, const MpiStacks& mpi);

}  // namespace mpisample::analysis
