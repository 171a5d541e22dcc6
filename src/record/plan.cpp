#include "record/plan.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "channel/layout.hpp"
#include "channel/loadable.hpp"
#include "record/metrics/counter_group.hpp"
#include "record/perf/core_kinds.hpp"
#include "record/sampling/proc.hpp"
#include "record/sampling/rate.hpp"
#include "record/sampling/timer_deferral.hpp"
#include "runtimes/containers.hpp"

namespace mpisample::record {
namespace {

std::int64_t shortest_interval_by_kernel_ns() {
    return base::ns_per_second / std::max(1L, perf::kernel_setting("perf_event_max_sample_rate", 100'000));
}

/// Raises the stride if the requested interval is shorter than the kernel allows, or than the node's interrupts can
/// bear. Intervals of 1 ms or more need no measuring: no machine's interrupts are that slow.
void keep_rate_bearable(std::int64_t interval_ns, Plan& plan) {
    if (!plan.perf_allowed) return;
    const std::int64_t by_kernel_ns = shortest_interval_by_kernel_ns();
    const bool measures = interval_ns < base::ns_per_ms && !plan.forces_rate;
    const std::int64_t by_cost_ns =
        shortest_interval_ns(measures ? perf::measure_interrupt_ns(perf::encode_event("task-clock")) : 0);
    plan.least_stride = stride_for(interval_ns, std::max(by_kernel_ns, std::min(by_cost_ns, base::ns_per_ms)));
    if (plan.least_stride == 1) return;
    // The text leaves out the rate, which differs between ranks, so that it is printed only once for the job.
    plan.warnings.push_back(fmt::format("sampling less often than asked, since {}. Each sample weighs more. Lower -F.",
                                        by_kernel_ns > by_cost_ns ? "kernel.perf_event_max_sample_rate allows no more"
                                                                  : "the interrupts would slow the program down"));
}

void set_counted_rate(std::uint32_t frequency, std::uint64_t period, Plan& plan) {
    perf_event_attr& attributes = plan.event.attributes;
    attributes.freq = period == 0 ? 1 : 0;
    attributes.sample_period = period != 0 ? period : frequency;
    if (period == 0) return keep_rate_bearable(base::ns_per_second / frequency, plan);
    // Cycles and instructions occur several times per nanosecond. The rate of other events is found out while sampling.
    constexpr std::uint64_t most_in_a_nanosecond = 8;
    const bool is_frequent =
        attributes.type == PERF_TYPE_HARDWARE &&
        (attributes.config == PERF_COUNT_HW_CPU_CYCLES || attributes.config == PERF_COUNT_HW_INSTRUCTIONS ||
         attributes.config == PERF_COUNT_HW_REF_CPU_CYCLES);
    if (is_frequent) keep_rate_bearable(static_cast<std::int64_t>(period / most_in_a_nanosecond), plan);
}

void set_rate(const Options& options, std::uint64_t period, Plan& plan) {
    const std::uint32_t frequency = options.frequency != 0 ? options.frequency : default_frequency;
    plan.slows_down = options.frequency == 0 && period == 0;
    plan.forces_rate = options.force_rate;
    if (!plan.event.is_time()) return set_counted_rate(frequency, period, plan);
    constexpr std::uint64_t second = base::ns_per_second;
    if (period == 0) period = (second + frequency / 2) / frequency;
    if (period < second / highest_frequency || period > 3600 * second) {
        throw base::UsageError(fmt::format("--period: {} counts nanoseconds, so give between {} and {}.",
                                           plan.event.name, second / highest_frequency, 3600 * second));
    }
    plan.event.attributes.sample_period = period;
    plan.period_ns = static_cast<std::int64_t>(period);
    keep_rate_bearable(plan.period_ns, plan);
}

Engine choose_engine(const Options& options, channel::Verdict program, Plan& plan) {
    const bool traces = options.tracing.any();
    if (options.engine == Engine::ring && traces) {
        throw base::UsageError("tracing needs the agent. Leave out --engine ring.");
    }
    if (!wants_agent(options, plan)) return Engine::ring;
    if (plan.event.attributes.freq != 0) {
        throw base::UsageError(
            fmt::format("the agent samples '{}' only at a fixed period. Add one, as in -c 100000.", plan.event.name));
    }
    if (program == channel::Verdict::takes_agent) return Engine::agent;
    // For a container, the ContainerWatch has the remedy.
    if ((options.engine == Engine::agent || traces) && runtimes::container_runtime_of(options.command) == nullptr) {
        plan.warnings.push_back(fmt::format(
            "'{}' is static, 32-bit, set-id or built on musl or an older glibc, so it is sampled by the ring "
            "engine{}. The agent needs a 64-bit program that is dynamically linked with this system's glibc.",
            options.command.front(), traces ? " and not traced" : ""));
    }
    return Engine::ring;
}

void warn_of_uncovered_cores(const perf::Event& event, Plan& plan) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) std::memset(&allowed, 0xff, sizeof allowed);
    if (const auto warning = perf::uncovered_cores(event, allowed)) plan.warnings.push_back(*warning);
}

}  // namespace

std::uint32_t Plan::stride_after(std::int64_t recorded_ns) const {
    return std::max(least_stride, slows_down ? automatic_stride(recorded_ns) : 1);
}

std::int64_t Plan::interval_ns(std::uint32_t stride) const {
    return slows_down && period_ns != 0 ? automatic_interval_ns(stride) : period_ns * stride;
}

std::uint64_t Plan::rate_at(std::uint32_t stride) const {
    if (period_ns != 0) return static_cast<std::uint64_t>(interval_ns(stride));
    const std::uint64_t asked = event.attributes.sample_period;
    return event.attributes.freq != 0 ? std::max<std::uint64_t>(1, asked / stride) : asked * stride;
}

Plan make_plan(const Options& options) {
    Plan plan;
    plan.event = perf::encode_event(options.event);
    std::uint64_t period = options.period;
    int refusal = perf::probe(plan.event, false);
    if (refusal != 0 && !plan.event.is_time()) {
        const perf::Event asked = std::exchange(plan.event, perf::encode_event("task-clock"));
        const int time_refusal = perf::probe(plan.event, false);
        if (time_refusal == 0)
            plan.warnings.push_back("sampling CPU time instead: " + perf::explain_refusal(asked, refusal));
        refusal = time_refusal;
        period = 0;
    }
    plan.perf_allowed = refusal == 0;
    set_rate(options, period, plan);
    const channel::Verdict program = channel::judge_program_by_name(options.command.front().c_str(),
                                                                    std::getenv("PATH"), channel::own_dynamic_linker());
    plan.engine = choose_engine(options, program, plan);
    plan.timers_defer = plan.engine == Engine::agent && plan.event.is_time() && kernel_defers_timers();
    plan.command_is_32_bit = program == channel::Verdict::is_32_bit;
    plan.kernel_allowed = plan.engine == Engine::ring && plan.perf_allowed && perf::probe(plan.event, true) == 0;

    if (refusal != 0) {
        const std::string effect =
            plan.engine == Engine::agent
                ? "sampling " + explain_timers()
                : "CPU time gets no stacks (--engine agent would use timers, in a dynamic program)";
        plan.warnings.push_back(fmt::format("{}: {}", effect, perf::explain_refusal(plan.event, refusal)));
    }
    plan_counters(options.counters, plan);
    warn_of_uncovered_cores(plan.event, plan);
    for (const perf::Event& counter : plan.counters) warn_of_uncovered_cores(counter, plan);
    return plan;
}

std::string explain_timers() {
    return fmt::format("with CPU timers, at {} Hz at most, so a loop that is paced by the clock can be misjudged",
                       (base::ns_per_second + kernel_tick_ns() / 2) / kernel_tick_ns());
}

bool wants_agent(const Options& options, const Plan& plan) {
    // The interrupt of a hardware counter can come late, inside a system call, which the agent's signal would then
    // interrupt. So `auto` takes the agent only for clock events.
    return options.engine == Engine::agent || options.tracing.any() ||
           (options.engine == Engine::automatic && plan.event.is_time());
}

std::string explain_thread_refusal(const Plan& plan, int error) {
    if (error == ENOMEM) return "no more memory can be locked. Raise `ulimit -l`.";
    if (error == EACCES)
        return "their process is not dumpable, or runs as another user. Start it directly, without setuid.";
    return perf::explain_refusal(plan.event, error);
}

// `srun --bcast` and PALS copy only the command to the node. So the library is also sought relative to each mpisample
// on the PATH, and under the install prefix.
std::optional<std::string> find_library(const std::string& file_name) {
    namespace fs = std::filesystem;
    const auto beside = [&](const std::string& command) -> std::optional<std::string> {
        std::error_code error;
        const fs::path path =
            fs::canonical(command, error).parent_path().parent_path() / MPISAMPLE_PRIVATE_LIBDIR / file_name;
        return !error && access(path.c_str(), R_OK) == 0 ? std::optional(path.string()) : std::nullopt;
    };
    if (auto path = beside("/proc/self/exe")) return path;
    for (const std::string& command : launch::find_programs("mpisample")) {
        if (auto path = beside(command)) return path;
    }
    return beside(MPISAMPLE_INSTALL_PREFIX "/bin/mpisample");
}

std::string explain_missing_library(const std::string& file_name) {
    return fmt::format("{} is not in ../" MPISAMPLE_PRIVATE_LIBDIR
                       " beside the command. If the launcher copies the command, as `srun --bcast` and PALS "
                       "do, put its bin folder on the PATH. Otherwise install with `cmake --install`.",
                       file_name);
}

}  // namespace mpisample::record
