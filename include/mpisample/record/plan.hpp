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
    perf::Event event;                   ///< With its rate.
    std::int64_t period_ns = 0;          ///< 0 if the event is not time.
    std::uint32_t samples_per_tick = 0;  ///< See channel::Settings.
    bool perf_allowed = false;
    bool kernel_allowed = false;
    std::vector<std::string> warnings;  ///< Where it falls short of the options.
};

/// Throws base::UsageError for options that no machine could follow.
Plan make_plan(const Options& options);

/// The least `ulimit -l`, in bytes, at which busy threads are sampled by copies.
std::uint64_t lock_limit_for_copies();
bool machine_allows_copies();

/// The path of one of our preloadable libraries, in the build tree or under any install prefix.
std::optional<std::string> find_library(const std::string& file_name);
constexpr const char* plain_agent_library = "libmpisample-agent.so";

/// See channel::Settings::timers_defer.
bool kernel_defers_timers();

}  // namespace mpisample::record
