#pragma once

#include "mpisample/channel/receipts.hpp"
#include "mpisample/launch/child.hpp"
#include "mpisample/launch/witness.hpp"

namespace mpisample::launch {

/// Waits for the program to end. Meanwhile it passes on the signals that only the wrapper received, and stops when
/// job control stops the program. All signals must be blocked.
/// `receipts` is null without an agent.
Outcome supervise(const Child& child, Witness& witness, channel::Receipts* receipts) noexcept;

}  // namespace mpisample::launch
