#include "record/check.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "record/sampling/ring_source.hpp"
#include "record/sampling/timer_deferral.hpp"

namespace mpisample::record {
namespace {

bool show(std::string_view topic, bool available, const std::string& if_so, const std::string& if_not) {
    fmt::print("{:<18} {:<4} {}\n", topic, available ? "yes" : "no", available ? if_so : if_not);
    return available;
}

/// 0 if the folder can be written to or made, and otherwise the errno.
int writing_error(std::string folder) {
    while (access((folder + "/.").c_str(), W_OK) != 0) {
        if (errno != ENOENT || folder == ".") return errno;
        const std::size_t slash = folder.rfind('/');
        folder = slash == std::string::npos ? "." : folder.substr(0, slash);
    }
    return 0;
}

bool check_perf_events(const Options& options) {
    const perf::Event time = perf::encode_event("task-clock");
    const long paranoid = perf::kernel_setting("perf_event_paranoid", 2);
    const int refusal = perf::probe(time, false);
    show("perf events", refusal == 0,
         fmt::format("samples are taken by perf events; kernel.perf_event_paranoid is {}", paranoid),
         refusal == 0
             ? ""
             : perf::explain_refusal(time, refusal) + " Until then the agent samples " + explain_timers() + ".");
    show("kernel frames", perf::probe(time, true) == 0, "with --engine ring",
         "system time appears as [kernel]. Its frames need kernel.perf_event_paranoid 1 or less, which root can set.");
    const perf::Event cycles = perf::encode_event("cycles");
    const int no_counters = perf::probe(cycles, false);
    show("hardware counters", no_counters == 0, "choose one with -e; --list-events has their names",
         no_counters == 0 ? "" : perf::explain_refusal(cycles, no_counters));
    const perf::Event chosen = perf::encode_event(options.event);
    if (!chosen.is_time()) {
        const int error = perf::probe(chosen, false);
        show("chosen event", error == 0, chosen.name, error == 0 ? "" : perf::explain_refusal(chosen, error));
    }
    const std::uint64_t lockable = lockable_bytes(static_cast<std::uint32_t>(sysconf(_SC_NPROCESSORS_ONLN)));
    show("locked memory", lockable > perf::Ring::size_for_largest_copy * 3 / 2,
         "enough for the ring engine with a rank on every CPU",
         fmt::format("{} KB for a rank on every CPU, so the ring engine truncates more stacks. Raise `ulimit -l`.",
                     lockable >> 10));
    return refusal == 0;
}

bool check_engines(const Options& options) {
    const bool has_perf = check_perf_events(options);
    const auto library = find_library(plain_agent_library);
    const bool has_agent =
        show("agent", library.has_value(), library.value_or(""), explain_missing_library(plain_agent_library));
    show("system callers", kernel_defers_timers(), "the agent puts system time under the stack that made the call",
         "system time is one total for each thread. Its callers need a kernel with CONFIG_POSIX_CPU_TIMERS_TASK_WORK, "
         "and room under `ulimit -i`.");
    show("blocked stacks",
         ThreadProbe(getpid(), getpid()).times().value_or(SchedulerTimes()).turns != 0 &&
             perf::kernel_setting("yama/ptrace_scope", 0) < 2,
         "see them with mpisample-collapse --time wall",
         "blocked time is one total for each thread. Its stacks need CONFIG_SCHED_INFO and kernel.yama.ptrace_scope 1 "
         "or less.");
    return has_perf || has_agent;
}

}  // namespace

bool check_machine(const Options& options) {
    const bool can_sample = check_engines(options);
    const runtimes::Environment environment = runtimes::current_environment();
    const runtimes::Identity identity = runtimes::identify(environment, options.rank_variable);
    show("launcher", !identity.launcher.empty(), fmt::format("{}, rank {}", identity.launcher, identity.rank),
         "this process would be rank 0. Run the check under mpirun or srun to see a compute node.");
    const std::string output = expand_output(options.output, environment, identity, runtimes::host_name(environment));
    const int error = writing_error(output);
    const bool can_write = show("output folder", error == 0, output,
                                fmt::format("'{}': {}. {}", output, base::errno_text(error), storage_remedy(error)));
    return can_sample && can_write;
}

}  // namespace mpisample::record
