#pragma once

#include <atomic>

namespace mpisample::agent {

/// Lives while a thread starts or ends its sampling, which takes system calls. The agent's withdrawal from a process
/// waits for that, since a seccomp filter could kill the thread in the middle.
class Activity {
public:
    Activity() { ++under_way; }
    Activity(const Activity&) = delete;
    Activity& operator=(const Activity&) = delete;
    ~Activity() { --under_way; }

    static inline constinit std::atomic<int> under_way = 0;
};

}  // namespace mpisample::agent
