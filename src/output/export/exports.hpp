#pragma once

// Other viewers' formats. Each is written a rank at a time, so memory does not grow with the run.

#include <string>

#include "analysis/report/shown_profile.hpp"

namespace mpisample::output {

/// A gzipped profile.proto whose samples have the labels `rank`, `host`, `thread` and `state`.
void export_pprof(const analysis::ShownProfile& shown, const std::string& path);

/// One profile for each thread of each rank, in order of time.
void export_speedscope(const analysis::ShownProfile& shown, const std::string& path);

/// Trace events in JSON: for each rank its states, and for each thread its stacks and traced calls.
void export_perfetto(const analysis::ShownProfile& shown, const std::string& path);

}  // namespace mpisample::output
