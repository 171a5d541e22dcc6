#pragma once

namespace mpisample::agent {

/// The number of that system call on all CPUs. Older headers lack it.
constexpr long close_range_call = 436;

/// Whether the process is known to have no thread but the caller.
bool is_only_thread();

/// Runs a function that opens files so that no thread of the program finds a descriptor's number taken, and waits
/// for it. It has 64 KB of stack and all signals blocked. It may run on another thread with the caller's thread-local
/// variables, so it must close what it opens, use no descriptor of the program's, and call no libc function that may
/// be traced unless tracing is held off.
/// False if it could not be run.
bool run_with_own_descriptors(void (*function)(void*), void* argument);

template <typename Function>
bool run_with_own_descriptors(Function function) {
    return run_with_own_descriptors([](void* self) { (*static_cast<Function*>(self))(); }, &function);
}

}  // namespace mpisample::agent
