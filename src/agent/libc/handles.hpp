#pragma once

namespace mpisample::agent {

/// A few of the agent's functions must not be bypassed. But a lookup through a handle on libc, as by Python's ctypes,
/// or from a library that was opened with RTLD_DEEPBIND, passes over preloaded libraries. This makes libc's own symbol
/// table lead to the agent for those names.
void take_over_libcs_names();

}  // namespace mpisample::agent
