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

/// From the first run to the last. `ideal` and `actual` are the time of a rank in the last.
struct ScalingLoss {
    std::string name;
    double ideal = 0, actual = 0;
    double share = 0;  ///< Of what all functions that lose do lose. Negative for one that gains.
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
