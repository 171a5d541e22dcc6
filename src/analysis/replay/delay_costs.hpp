#pragma once

#include <vector>

#include "analysis/replay/replay.hpp"

namespace mpisample::analysis {

/// The origin of some waiting: a rank was late because it had more work than the rank that waits for it, in the
/// interval since the two were last synchronised.
struct Delay {
    TurnId waiter = 0;      ///< The turn that waited. Its Turn::cause is the late rank's turn.
    float interval_ns = 0;  ///< From that synchronisation to the late rank's arrival.
    float excess_ns = 0;    ///< How much longer it has worked in that time than the waiter.
    float waiter_busy_ns = 0;
    double cost_ns = 0;  ///< All waiting that it caused, directly and through other ranks.
};

struct DelayCosts {
    std::vector<Delay> delays;
    double idle_ns = 0;  ///< Waiting for any of several ranks, most of which are busy. Nobody is blamed for it.
};

DelayCosts find_delay_costs(const Replay& replay);

}  // namespace mpisample::analysis
