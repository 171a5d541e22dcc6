#pragma once

// Records the program's named regions in the calling thread's trace, as if they were calls.

#include "agent/tracing/tracing.hpp"

namespace mpisample::agent::tracing {

/// Returns false if the region is not being timed. end_traced_region() must then not be called for it.
bool begin_traced_region(Function region);
void end_traced_region(Function region);

}  // namespace mpisample::agent::tracing
