#pragma once

#include <vector>

#include "analysis/replay/replay.hpp"

namespace mpisample::analysis {

/// The time that a turn contributes to the critical path, including that of the skipped turns that it stands for.
struct CriticalTurn {
    TurnId turn = 0;
    double stretch_ns = 0, transfer_ns = 0;
};

/// The chain of work and transfers, without any wait, that leads to the end of the run. Nothing off it can shorten the
/// run. See Böhme et al., "Scalable critical-path based performance analysis" (IPDPS 2012).
std::vector<CriticalTurn> find_critical_path(const Replay& replay);

/// For each segment, its *pacemaker*. Windows of different lanes that communicate, directly or through others, form a
/// group. Its pacemaker is the window that waits the smallest share of its time, and so sets the speed of the others. A
/// segment whose group has no window is its own pacemaker.
std::vector<std::uint32_t> find_pacemakers(const Replay& replay);

}  // namespace mpisample::analysis
