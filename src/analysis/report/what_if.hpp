#pragma once

// A prediction for the changes that a user has named.

#include <string>
#include <vector>

#include "analysis/waiting/prediction.hpp"

namespace mpisample::analysis {

/// Functions are names or globs.
struct WhatIf {
    std::vector<std::pair<std::string, double>> faster{};  ///< Each with its factor.
    std::vector<std::string> balanced{};
    bool has_ideal_network = false;
};

struct Forecast {
    Prediction prediction;
    double unknown_share = 0;    ///< The share of the time in MPI calls that the replay does not cover.
    double preempted_share = 0;  ///< Of the ranks' time.
};

/// Throws base::Error for a run without calls, and for a function that no sample has.
Forecast forecast(const Profile& profile, const MpiStacks& mpi, const WhatIf& changes);

}  // namespace mpisample::analysis
