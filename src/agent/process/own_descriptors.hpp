#pragma once

namespace mpisample::agent {

/// The number of close_range, which is the same on all CPUs. Older headers lack it.
constexpr long close_range_call = 436;

/// Whether the process is known to have no thread but the caller.
bool is_only_thread();

/// Runs a function that opens files, and waits for it. The program's other threads never see its descriptors, so a
/// thread that counts on getting the lowest free number still does. Returns false if the function could not be run.
///
/// The function has 64 KB of stack, and all signals are blocked. It may run on a helper thread that has its own
/// descriptor table but the caller's thread-local variables. So it must close what it opens, must not use the program's
/// descriptors, and may call a libc function that could be traced only under an AgentWork.
bool run_with_own_descriptors(void (*function)(void*), void* argument);

template <typename Function>
bool run_with_own_descriptors(Function function) {
    return run_with_own_descriptors([](void* self) { (*static_cast<Function*>(self))(); }, &function);
}

}  // namespace mpisample::agent
