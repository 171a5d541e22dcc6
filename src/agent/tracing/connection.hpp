#pragma once

// The parts of the channel that tracing uses. They are mapped on first use, so a program that traces nothing pays
// nothing.

#include <cstdint>

#include "channel/parts.hpp"

namespace mpisample::agent::tracing {

/// Null if nothing is being recorded.
channel::shared::Control* control();

/// A word that detects forks: it holds the pid, on a page with MADV_WIPEONFORK. So it reads 0 in the child of any kind
/// of fork, until the agent has set that child up. Null until control() has succeeded.
std::atomic<std::uint32_t>* process_mark();

/// Null if they cannot be mapped.
channel::shared::Counters* counters();

/// The memory in which this slot's thread records its calls, or null. The wrapper zeroes it once the thread is gone.
channel::shared::ThreadCalls* calls_of(channel::Slot& slot);

}  // namespace mpisample::agent::tracing
