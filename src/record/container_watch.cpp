#include "record/container_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/clock.hpp"
#include "channel/environment.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::record {
namespace {

std::string describe_obstacle(channel::Obstacle obstacle) {
    using channel::Obstacle;
    switch (obstacle) {
        case Obstacle::other_libc: return "their C library is musl, or a glibc that is too old for this build's agent";
        case Obstacle::library_hidden:
            return fmt::format(
                "{} is not mounted there under the same name, or is mounted noexec",
                std::filesystem::path(find_library(plain_agent_library).value_or("")).parent_path().string());
        case Obstacle::no_proc: return "the container has no /proc";
        case Obstacle::own_network: return "the container has its own network namespace, which hides the wrapper";
        case Obstacle::other_user: return "they run as another user than the wrapper";
        default: return "";
    }
}

/// A cheap filter that saves reading /proc for processes whose agent sends samples, and for those that hardly run.
bool runs_without_samples_from_agent(const Task& task) {
    constexpr std::int64_t least_work_ns = 10 * base::ns_per_ms;
    return (task.slot == nullptr || task.slot->in_exec || task.has_ring) &&
           task.cpu_ns - task.last_report_cpu_ns >= least_work_ns;
}

/// Only a dynamically linked program counts: a static one would have no agent outside the container either.
bool has_lost_agent(pid_t pid) {
    const std::uint64_t first_stack = initial_stack_pointer(pid);
    const auto is_linker = [](const CodeRegion& region) { return runtimes::is_loader(file_name(region.path)); };
    const bool seems_so =
        !was_started_with(pid, channel::path_setting) && std::ranges::any_of(code_regions(pid), is_linker);
    // In the middle of an exec, /proc shows an empty environment. An unchanged stack address rules that out.
    return seems_so && first_stack != 0 && first_stack == initial_stack_pointer(pid);
}

}  // namespace

ContainerWatch::ContainerWatch(const Options& options, const Plan& plan, const AgentChannel* channel, TaskTable& tasks,
                               ModuleCatalog& catalog, SampleLog& log, Storage& storage)
    : plan_(plan),
      channel_(channel),
      tasks_(tasks),
      catalog_(catalog),
      log_(log),
      storage_(storage),
      wants_agent_(wants_agent(options, plan)) {
    notice(options.command);
}

void ContainerWatch::notice(std::span<const std::string> command) {
    const runtimes::ContainerRuntime* runtime = runtimes::container_runtime_of(command);
    if (runtime == nullptr) return;
    if (runtime->descent == runtimes::Descent::orphans) {
        constexpr std::int64_t usual_start_ns = 5 * base::ns_per_second;
        tasks_.adopt_orphans();
        awaits_orphans_until_ns_ = base::monotonic_ns() + usual_start_ns;
    }
    if (runtime_ == nullptr || runtime_->loses_agent.empty()) runtime_ = runtime;
}

void ContainerWatch::check_commands() {
    for (const auto& [tid, task] : tasks_.all()) {
        if (!task->is_main() || task->has_ended) continue;
        // The exec of a set-id program shows only as a slot that stays `in_exec`, since /proc/PID/exe cannot be read.
        const bool has_left_agent = task->slot != nullptr && task->slot->in_exec && !task->has_ring;
        if (!std::exchange(task->process->has_shown_command, true) || has_left_agent) notice(command_of(tid));
    }
}

void ContainerWatch::check_for_lost_agent() {
    const bool is_out_of_reach = runtime_ != nullptr && runtime_->descent == runtimes::Descent::unrelated;
    if (has_told_ || !(wants_agent_ || is_out_of_reach)) return;
    if (runtime_ != nullptr && !runtime_->loses_agent.empty())
        return tell(fmt::format("{} {}", runtime_->name, runtime_->loses_agent));
    if (channel_ != nullptr) {
        if (const std::string cause = describe_obstacle(channel_->shared().surroundings.obstacle); !cause.empty())
            return tell(cause);
    }
    for (const auto& [tid, task] : tasks_.all()) {
        if (task->is_main() && !task->has_ended && runs_without_samples_from_agent(*task) && is_in_container(tid) &&
            has_lost_agent(tid)) {
            return tell("they were started by way of a program that cannot carry it, as a static, set-id or Go one");
        }
    }
}

void ContainerWatch::leave_images(bool is_last_time) {
    std::optional<std::set<pid_t>> living;  // Built on first use, since most jobs never need it.
    const auto has_ended = [&](pid_t pid) {
        if (!living) {
            living.emplace();
            for (const auto& [tid, task] : tasks_.all()) {
                if (!task->is_closed) living->insert(task->process->pid);
            }
        }
        return is_last_time || !living->contains(pid);
    };
    auto endings = catalog_.leave_images(has_ended);
    if (endings.empty()) return;
    // Background jobs may still have to read these files. So queue an empty job behind them that owns `endings`, whose
    // destruction unmaps the files.
    if (!is_last_time) log_.flush(base::monotonic_ns());
    storage_.copy_in_background([endings = std::move(endings)](const std::string& /*run_folder*/) {});
}

void ContainerWatch::tell(const std::string& cause) {
    has_told_ = true;
    const char* effect = plan_.perf_allowed
                             ? "The ring engine samples them, without MPI partners, OpenMP regions or tracing"
                             : "Without perf events their CPU time gets no stacks";
    if (runtime_ != nullptr && runtime_->descent == runtimes::Descent::unrelated) effect = "They are not recorded";
    // Runtimes set a PATH of their own, so the command needs its full name.
    const std::string text = fmt::format(
        "programs in the container run without the agent, because {}. {}. Mount mpisample's folder in the container, "
        "and put mpisample inside its command: `{} {} {} PROGRAM`. The portable package runs in any image that has "
        "glibc; another build needs its libraries there.",
        cause, effect, runtime_ != nullptr ? runtime_->name : "RUNTIME",
        runtime_ != nullptr ? runtime_->arguments : "... IMAGE", link_target("/proc/self/exe"));
    log_.note(text);
    storage_.announce(text, "container");  // One topic for all causes, since ranks may see different signs.
}

}  // namespace mpisample::record
