#pragma once

#include <vector>

#include "analysis/replay/replay.hpp"

namespace mpisample::analysis {

/// How long a turn lies on the critical path, also for the turns that it stands for.
struct CriticalTurn {
    TurnId turn = 0;
    double stretch_ns = 0, transfer_ns = 0;
};

/// The chain of work and transfers, without any wait, that leads to the end of the run. Nothing off it can shorten the
/// run. See Böhme et al., "Scalable critical-path based performance analysis" (IPDPS 2012).
std::vector<CriticalTurn> find_critical_path(const Replay& replay);

/// For each window, the one that sets the pace among those that exchange messages with it: it waits least.
std::vector<std::uint32_t> find_pacemakers(const Replay& replay);

}  // namespace mpisample::analysis
