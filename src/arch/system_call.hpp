#pragma once

#include <atomic>
#include <cerrno>

#include "this_cpu/system_call.hpp"

namespace mpisample {

/// Set once the program has installed a seccomp filter under which a system call of the agent's could kill it. It is an
/// int so that the kernel can clear it as a clear_child_tid word (see agent/libc/seccomp.cpp).
inline constinit std::atomic<int> system_calls_are_forbidden = 0;

/// Makes a system call for the agent's own purposes. No other library can intercept it, and it leaves errno alone: a
/// failure returns -errno. For a call on the program's behalf, use arch::raw_system_call, which ignores the flag above.
template <typename... Arguments>
long system_call(long number, Arguments... arguments) {
    if (system_calls_are_forbidden.load(std::memory_order_relaxed) != 0) return -ENOSYS;
    return arch::raw_system_call(number, arguments...);
}

}  // namespace mpisample
