#pragma once

#include <atomic>
#include <cerrno>

#include "this_cpu/system_call.hpp"

namespace mpisample {

/// Set once the program has confined itself with seccomp, so that any system call of the agent's could kill it.
/// It has the size of a word that the kernel can clear.
inline constinit std::atomic<int> system_calls_are_forbidden = 0;

/// A system call of our own, which no other library can intercept and which leaves errno alone. A failure gives -errno.
/// For one that the program has asked for, use arch::raw_system_call, which is never held back.
template <typename... Arguments>
long system_call(long number, Arguments... arguments) {
    if (system_calls_are_forbidden.load(std::memory_order_relaxed) != 0) return -ENOSYS;
    return arch::raw_system_call(number, arguments...);
}

}  // namespace mpisample
