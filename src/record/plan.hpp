#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/options.hpp"
#include "record/perf/event.hpp"

namespace mpisample::record {

/// How this program will be sampled on this machine.
struct Plan {
    Engine engine = Engine::ring;
    perf::Event event;               ///< Includes the period or frequency.
    std::int64_t period_ns = 0;      ///< 0 if the event is not time.
    std::uint32_t least_stride = 1;  ///< Above 1 if the requested rate is too high for the node. See rate.hpp.
    bool slows_down = false;         ///< `-F auto`.
    bool forces_rate = false;
    std::vector<perf::Event> counters;
    std::vector<std::string> mpi_variables;
    bool perf_allowed = false;  ///< Without perf events the agent has only its CPU timers, and there is no ring.
    bool kernel_allowed = false;
    bool timers_defer = false;  ///< See channel::Settings.
    bool command_is_32_bit = false;
    std::vector<std::string> warnings;  ///< Each says how the plan falls short of the options.

    std::uint32_t stride_after(std::int64_t recorded_ns) const;

    /// The period or the frequency that gives this stride.
    std::uint64_t rate_at(std::uint32_t stride) const;

    /// The CPU time between two samples at this stride, or 0 if the event is not time.
    std::int64_t interval_ns(std::uint32_t stride) const;
};

/// Throws base::UsageError for options that no machine could follow.
Plan make_plan(const Options& options);

/// Completes a sentence such as "sampling ...", with the consequences of having no perf events.
std::string explain_timers();

/// Whether the options call for the agent, in the programs that can load it.
bool wants_agent(const Options& options, const Plan& plan);

/// Why no event could be opened for one of the program's threads, and what to do about it.
std::string explain_thread_refusal(const Plan& plan, int error);

/// The path of one of our preloadable libraries, in the build tree or under any install prefix.
std::optional<std::string> find_library(const std::string& file_name);
std::string explain_missing_library(const std::string& file_name);
constexpr const char* plain_agent_library = "libmpisample-agent.so";

}  // namespace mpisample::record
