#pragma once

#include <vector>

#include "model/calls/trace.hpp"

namespace mpisample::model {

/// Takes one thread's calls as the file has them: callees first, at the depths that were recorded, and with folds
/// that overlap. Leaves them as ThreadTrace::calls promises, whatever they were.
void nest_calls(std::vector<TracedCall>& calls);

}  // namespace mpisample::model
