#pragma once

#include <atomic>

namespace mpisample::agent {

/// Lives while a thread does work of the agent's that needs system calls of its own: taking a sample, or starting or
/// ending its sampling. The agent's withdrawal from a process waits for that work, which a seccomp filter would kill.
class Activity {
public:
    Activity() { ++under_way; }
    Activity(const Activity&) = delete;
    Activity& operator=(const Activity&) = delete;
    ~Activity() { --under_way; }

    static inline constinit std::atomic<int> under_way = 0;
};

}  // namespace mpisample::agent
