#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>

#include "channel/layout.hpp"
#include "channel/loadable.hpp"

namespace mpisample::agent {

struct Process {
    channel::Channel* channel = nullptr;  ///< Null until connected.
    pid_t pid = 0;
    std::uint64_t pid_namespace = 0;
    std::uint32_t program = 0;
    channel::FileId linker;
    std::array<char*, 16> settings{};  ///< Ends in a null pointer.
    std::atomic<bool> paused = false;
    std::atomic<bool> has_withdrawn = false;  ///< The program has confined itself: see libc/seccomp.cpp.

    bool is_recording() const {
        return channel != nullptr && !channel->closed.load(std::memory_order_relaxed) && !has_withdrawn;
    }

    /// False in the child of a vfork or a raw clone, which has this memory or a copy and must leave it alone. Also
    /// false while system calls are forbidden, since the agent then has to keep out in just the same way.
    bool is_own() const;
};

extern Process this_process;

/// Has the agent told of each fork, and of the exit. Call it once, when connected.
void watch_process();

/// Old releases of glibc use fork for popen (before 2.29) and posix_spawn (before 2.24), and then an exec that the
/// agent does not see. While this lives, a child of the thread is left with the program's mask and without samples.
class Spawning {
public:
    Spawning();
    Spawning(const Spawning&) = delete;
    Spawning& operator=(const Spawning&) = delete;
    ~Spawning();
};

}  // namespace mpisample::agent
