#pragma once

#include <vector>

#include "record/agent_modules.hpp"
#include "record/sampling/outside_walker.hpp"
#include "record/sampling/task.hpp"

namespace mpisample::record {

/// Joins a sleeping OpenMP worker's stack to that of the thread that opened its region. See channel/openmp.hpp.
class SleepingTeams {
public:
    SleepingTeams(const channel::Channel& shared, AgentModules& modules) : shared_(shared), modules_(modules) {}

    /// `stack` may be the walker's latest result. The result is valid until the next call of this or of the walker.
    Stack join(Task& task, Stack stack, OutsideWalker& walker);

    static bool is_worker(const Task& task) { return task.slot != nullptr && task.slot->openmp_ticket != 0; }

private:
    const channel::Channel& shared_;
    AgentModules& modules_;
    std::vector<base::PackedFrame> frames_;
};

}  // namespace mpisample::record
