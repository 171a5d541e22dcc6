#pragma once

#include "record/options.hpp"

namespace mpisample::record {

/// Prints what this machine allows, and how to get what it does not. False if nothing could be recorded.
bool check_machine(const Options& options);

}  // namespace mpisample::record
