#pragma once

#include "record/agent_channel.hpp"
#include "record/launch/child.hpp"
#include "record/launch/signal_detector.hpp"

namespace mpisample::record::launch {

/// Waits for the program to end. Meanwhile it forwards the signals that only the wrapper received, and stops when job
/// control stops the program. It also serves agents that connect to the channel's socket, and reaps orphans that the
/// wrapper has adopted. All signals must be blocked. `agents` is null if there is no agent.
Outcome supervise(const Child& child, SignalDetector& detector, const record::AgentChannel* agents) noexcept;

}  // namespace mpisample::record::launch
