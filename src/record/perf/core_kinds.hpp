#pragma once

#include <sched.h>

#include <filesystem>
#include <optional>
#include <string>

#include "record/perf/event.hpp"

namespace mpisample::record::perf {

constexpr char event_sources[] = "/sys/bus/event_source/devices";

/// A hybrid CPU has a separate PMU for each kind of core, and an event counts on only one of them. Returns a warning
/// unless the event is known to cover all the `allowed` CPUs.
std::optional<std::string> uncovered_cores(const Event& event, const cpu_set_t& allowed,
                                           const std::filesystem::path& sources = event_sources);

}  // namespace mpisample::record::perf
