#pragma once

#include "channel/receipts.hpp"
#include "record/launch/child.hpp"
#include "record/launch/signal_detector.hpp"

namespace mpisample::launch {

/// Waits for the program to end. Meanwhile it passes on the signals that only the wrapper received, and stops when
/// job control stops the program. All signals must be blocked.
/// `receipts` is null without an agent.
Outcome supervise(const Child& child, SignalDetector& detector, channel::Receipts* receipts) noexcept;

}  // namespace mpisample::launch
