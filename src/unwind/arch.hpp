#pragma once

// The one place that chooses a processor. A port supplies the names that x86_64.hpp declares.

#if defined(__x86_64__)
#include "unwind/x86_64.hpp"
#else
#error "mpisample unwinds x86-64 stacks only"
#endif
