#pragma once

#include "record/options.hpp"

namespace mpisample::record {

/// Runs the program as one rank of a job, records it, and ends as it ended. Only base::UsageError is thrown, and only
/// before the program starts: after any other trouble it runs unrecorded.
[[noreturn]] void run_rank(const Options& options);

}  // namespace mpisample::record
