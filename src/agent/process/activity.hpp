#pragma once

#include <atomic>

namespace mpisample::agent {

/// Counts the threads that are in the middle of starting or ending their sampling, which takes system calls. Before the
/// program installs a seccomp filter, the agent waits for the count to reach 0, since the filter could kill such a
/// thread. See libc/seccomp.cpp.
class Activity {
public:
    Activity() { ++under_way; }
    Activity(const Activity&) = delete;
    Activity& operator=(const Activity&) = delete;
    ~Activity() { --under_way; }

    static inline constinit std::atomic<int> under_way = 0;
};

}  // namespace mpisample::agent
