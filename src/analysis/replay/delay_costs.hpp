#pragma once

#include <vector>

#include "analysis/replay/replay.hpp"

namespace mpisample::analysis {

/// A rank was late because of its own work since it was last in step with the rank that waits for it.
struct Delay {
    TurnId waiter = 0;      ///< Its Turn::cause is the late one.
    float interval_ns = 0;  ///< From that moment to the late rank's arrival.
    float excess_ns = 0;    ///< How much longer it has worked in that time than the waiter.
    float waiter_busy_ns = 0;
    double cost_ns = 0;  ///< The waiting of all ranks that began with it.
};

struct DelayCosts {
    std::vector<Delay> delays;
    double idle_ns = 0;  ///< Waiting for whichever rank comes first, while most of them are busy.
};

DelayCosts find_delay_costs(const Replay& replay);

}  // namespace mpisample::analysis
