#pragma once

#include "record/options.hpp"

namespace mpisample::record {

/// Runs the program as one rank of a job, records it, and exits with the program's status. It throws only
/// base::UsageError, and only before the program starts. After any other failure the program runs unrecorded.
[[noreturn]] void run_rank(const Options& options);

}  // namespace mpisample::record
