#pragma once

#include <sched.h>

#include <filesystem>
#include <optional>
#include <string>

#include "record/perf/event.hpp"

namespace mpisample::perf {

constexpr char event_sources[] = "/sys/bus/event_source/devices";

/// A hybrid CPU has counters of their own for each kind of core, and an event uses those of one kind. Gives a warning
/// unless the event is known to cover all the `allowed` CPUs.
std::optional<std::string> uncovered_cores(const Event& event, const cpu_set_t& allowed,
                                           const std::filesystem::path& sources = event_sources);

}  // namespace mpisample::perf
