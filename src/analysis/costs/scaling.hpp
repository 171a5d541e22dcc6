#pragma once

// How runs of one program on different numbers of ranks compare. Times are in seconds, and leave out the loading of
// the program and MPI's start and end.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/costs/efficiency.hpp"

namespace mpisample::analysis {

/// All that is kept of a run, so that only one has to be loaded at a time.
struct ScaledRun {
    std::string path;
    std::uint64_t ranks = 0;  ///< Of the job, recorded or not.
    double elapsed = 0;
    std::optional<Efficiency> pop;

    // Means over the ranks.
    double cpu_wait = 0;
    std::map<std::string, std::map<std::string, double>> by_function_and_caller;  ///< Without `cpu_wait`.

    double speedup = 1, efficiency = 1;  ///< Set by compare_scaling().
};

/// A function's time on one rank of the largest run: `actual`, and `ideal` if it had scaled perfectly from the
/// smallest.
struct ScalingLoss {
    std::string name;
    double ideal = 0, actual = 0;
    double share = 0;  ///< Its loss over the sum of all positive losses. Negative if it gains.
};

struct Scaling {
    bool weak = false;
    std::vector<ScaledRun> runs;         ///< The fewest ranks first.
    std::vector<ScalingLoss> functions;  ///< The worst first.
};

/// Throws base::Error for a run that has no samples of time.
ScaledRun measure_scaled_run(const std::string& path, const Profile& profile);

/// Takes at least one run.
Scaling compare_scaling(std::vector<ScaledRun> runs, bool weak);

}  // namespace mpisample::analysis
