#pragma once

// Predicts how much sooner the run would end if some durations changed, by running the replay again, as the Dimemas
// simulator does with a trace.

#include <vector>

#include "analysis/replay/replay.hpp"

namespace mpisample::analysis {

/// What would be saved in a turn. It is negative for a change that costs time.
struct Saving {
    float stretch_ns = 0, transfer_ns = 0;
};

struct Changes {
    std::vector<Saving> turns;
    bool makes_progress = false;  ///< Operations get on while a partner is outside MPI.
};

struct Estimate {
    double value = 0, variance = 0;
};

/// In nanoseconds. `pacemakers` is what find_pacemakers() gives.
Estimate time_saved(const Replay& replay, const std::vector<std::uint32_t>& pacemakers, const Changes& changes);

/// The work that the changes take out of the stretches, kept or skipped, summed over ranks.
double work_saved_ns(const Replay& replay, const Changes& changes);

}  // namespace mpisample::analysis
