#pragma once

// The process's way to the wrapper's memory. It is opened on first use, so a program that traces nothing pays nothing.

#include <cstdint>

#include "channel/calls.hpp"

namespace mpisample::agent::tracing {

/// Null if nothing is being recorded.
tracer::shared::Control* control();

/// A word that is 0 in the child of any kind of fork, until a thread of that child claims a slot.
/// Valid once control() has succeeded.
std::atomic<std::uint32_t>& process_mark();

struct ClaimedSlot {
    tracer::shared::Slot* slot = nullptr;
    tracer::shared::SlotOwner* owner = nullptr;
};

/// A blank slot for the calling thread, or none. The wrapper frees it once the thread is gone.
ClaimedSlot claim_slot(tracer::shared::Control& control, std::uint32_t serial);

}  // namespace mpisample::agent::tracing
