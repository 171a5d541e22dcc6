#pragma once

// The parts of the channel that tracing uses. They are mapped on first use, so a program that traces nothing pays
// nothing.

#include <cstdint>

#include "channel/parts.hpp"

namespace mpisample::agent::tracing {

/// Null if nothing is being recorded.
tracer::shared::Control* control();

/// The process's id, or 0 in the child of any kind of fork until the agent has noticed it. Null until control() has
/// succeeded.
std::atomic<std::uint32_t>* process_mark();

/// Null if they cannot be mapped.
tracer::shared::Counters* counters();

/// Where the thread that owns this slot records its calls, or null. The wrapper blanks it once the thread is gone.
tracer::shared::ThreadCalls* calls_of(channel::Slot& slot);

}  // namespace mpisample::agent::tracing
