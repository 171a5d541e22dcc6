#pragma once

namespace mpisample::agent {

/// Registers the agent's handlers for fork and exit. Call it once, after connecting.
void watch_process();

}  // namespace mpisample::agent
