#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mpisample/perf/event.hpp"
#include "mpisample/record/options.hpp"

namespace mpisample::record {

/// How this program will be sampled on this machine.
struct Plan {
    Engine engine = Engine::ring;
    perf::Event event;           ///< With its rate.
    std::int64_t period_ns = 0;  ///< 0 if the event is not time.
    bool perf_allowed = false;
    bool kernel_allowed = false;
    std::vector<std::string> warnings;  ///< Where it falls short of the options.
};

/// Throws base::UsageError for options that no machine could follow.
Plan make_plan(const Options& options);

/// The path of one of our preloadable libraries, in the build tree or under any install prefix.
std::optional<std::string> find_library(const std::string& file_name);
constexpr const char* plain_agent_library = "libmpisample-agent.so";

/// See channel::Settings::timers_defer.
bool kernel_defers_timers();

}  // namespace mpisample::record
