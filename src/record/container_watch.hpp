#pragma once

#include <string>

#include "record/agent_channel.hpp"
#include "record/sampling/task_table.hpp"
#include "runtimes/containers.hpp"

namespace mpisample::record {

/// Detects that the rank's programs have entered a container and lost the agent. It then says, once for the job, why
/// that happened and what command to use instead. There are three signs, and the first one to appear is reported:
///   - a command line names a container runtime that always loses the agent;
///   - an agent has reported an obstacle when it was about to start a program;
///   - a dynamically linked process in a container has no agent, so an unknown cause has lost it.
/// It also releases a container's files when the container ends, so that the wrapper does not keep its image mounted.
class ContainerWatch {
public:
    /// `channel` is null without the agent. Call it before the command starts.
    ContainerWatch(const Options& options, const Plan& plan, const AgentChannel* channel, TaskTable& tasks,
                   ModuleCatalog& catalog, SampleLog& log, Storage& storage);

    /// Checks for container runtimes. It is cheap enough for each round: it reads a command line only after an exec.
    void check_commands();

    /// Checks for the three signs. Call it at each scan of /proc for new tasks, and at the end.
    void check_for_lost_agent();

    /// Unmaps the files of the containers that have ended, or of all with `is_last_time`. Call it in each round.
    void leave_images(bool is_last_time);

    /// True while a container is starting whose processes nothing will report, so each round should scan /proc.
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
