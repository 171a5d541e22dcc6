#pragma once

// The replay with some durations changed, as in Dimemas: how much sooner would the run end?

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

}  // namespace mpisample::analysis
