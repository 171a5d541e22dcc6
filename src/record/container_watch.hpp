#pragma once

#include <string>

#include "record/agent_channel.hpp"
#include "record/sampling/task_table.hpp"
#include "runtimes/containers.hpp"

namespace mpisample::record {

/// Finds out that the rank's programs have entered a container and left the agent behind, and says once for the job
/// why, and what to write instead. There are three signs, of which the first to appear counts:
///   - a command names a runtime that always loses the agent;
///   - an agent has met an obstacle when it was about to start a program;
///   - a process in a container has a dynamic linker and no agent, so something that we do not know has lost it.
/// It also sees to it that the wrapper keeps no image busy.
class ContainerWatch {
public:
    /// `channel` is null without the agent. Call it before the command starts.
    ContainerWatch(const Options& options, const Plan& plan, const AgentChannel* channel, TaskTable& tasks,
                   ModuleCatalog& catalog, SampleLog& log, Storage& storage);

    /// Quick enough for each round: it looks at a process only when that has changed its program.
    void look_at_commands();

    /// For each census, and for the end.
    void look_for_loss();

    /// For each round: gives up the files of containers that have ended, or of all if the recording has.
    void leave_images(bool is_last_time);

    /// While a container is starting whose processes nothing announces, so that each round should look for them.
    bool awaits_orphans(std::int64_t now_ns) const { return now_ns < awaits_orphans_until_ns_; }

    bool has_found_loss() const { return has_told_; }

private:
    void notice(std::span<const std::string> command);
    void tell(const std::string& cause);

    const Plan& plan_;
    const AgentChannel* channel_;
    TaskTable& tasks_;
    ModuleCatalog& catalog_;
    SampleLog& log_;
    Storage& storage_;
    bool wants_agent_;
    bool has_told_ = false;
    std::int64_t awaits_orphans_until_ns_ = 0;
    const runtimes::ContainerRuntime* runtime_ = nullptr;  ///< The latest that was seen.
};

}  // namespace mpisample::record
