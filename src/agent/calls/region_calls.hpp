#pragma once

// How regions enter the calling thread's trace.

#include "agent/calls/tracing.hpp"

namespace mpisample::agent::tracing {

/// False if the region is not being timed, and so needs no end.
bool begin_traced_region(Function region);
void end_traced_region(Function region);

}  // namespace mpisample::agent::tracing
