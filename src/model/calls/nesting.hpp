#pragma once

#include <vector>

#include "model/calls/trace.hpp"

namespace mpisample::model {

/// Takes one thread's calls as the file has them: callees first, at their recorded depths, and with folded entries that
/// overlap. Reorders them and adjusts their times so that the invariants of ThreadTrace::calls hold, even if the input
/// is inconsistent.
void nest_calls(std::vector<TracedCall>& calls);

}  // namespace mpisample::model
