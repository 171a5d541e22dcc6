#pragma once

// Runs a Job, and knows the true cause of each wait.
//
// Each rank carries the time that the chain of work and messages behind its present moment has spent in each function.
// When it waits, the late partner's chain is longer by the wait. The functions that make up that difference are its
// cause, and the waiter then takes the partner's chain over. This owes nothing to the way in which the product finds
// causes.

#include <optional>

#include "job.hpp"

namespace mpisample::oracle {

using ByFunction = std::array<double, function_count>;

struct Outcome {
    double elapsed_ns = 0;
    ByFunction blame_ns{};  ///< Without a master's waiting for its busy workers.
    ByFunction critical_path_ns{};
};

struct Recording {
    std::string folder;
    std::optional<double> until_ns{};  ///< The job is still running, and each file lags this by up to 0.7 s.
};

Outcome simulate(const Job& job, const Fix& fix, const std::optional<Recording>& recording = std::nullopt);

}  // namespace mpisample::oracle
