#pragma once

namespace mpisample::agent {

/// Patches libc's symbol table so that a few names resolve to the agent's functions, which must not be bypassed.
/// Preloading is not enough: dlsym on a handle for libc (as in Python's ctypes) skips preloaded libraries, and so does
/// a library that was opened with RTLD_DEEPBIND.
void take_over_libcs_names();

}  // namespace mpisample::agent
