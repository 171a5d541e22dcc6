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
    /// The agent has shut down because of a seccomp filter: see libc/seccomp.cpp.
    std::atomic<bool> has_withdrawn = false;

    bool is_recording() const {
        return channel != nullptr && !channel->closed.load(std::memory_order_relaxed) && !has_withdrawn;
    }

    /// Whether the caller is the process that this object describes. False in the child of a vfork or a raw clone,
    /// which shares or has copied this memory and must leave it alone. Also false while system calls are forbidden,
    /// since the agent must then stay just as passive.
    bool is_own() const;

    /// Processes in two pid namespaces may have the same pid.
    bool owns(const channel::Slot& slot) const { return slot.pid == pid && slot.pid_namespace == pid_namespace; }
};

extern Process this_process;

/// The thread's slot. It stays set after its sampling has ended, since an ending thread can still make traced calls.
extern constinit thread_local channel::Slot* own_slot;

/// Wakes the wrapper, so that it reads the channel now rather than in its next round.
void wake_wrapper();

class AllSignalsBlocked {
public:
    AllSignalsBlocked();
    AllSignalsBlocked(const AllSignalsBlocked&) = delete;
    AllSignalsBlocked& operator=(const AllSignalsBlocked&) = delete;
    ~AllSignalsBlocked();

private:
    std::uint64_t mask_before_ = 0;
};

/// Marks the thread as inside popen or posix_spawn. Old releases of glibc implement those with fork (popen before 2.29,
/// posix_spawn before 2.24) and an exec that the agent does not see. So a child that is forked while this object lives
/// is not sampled, and gets the program's real signal mask.
class Spawning {
public:
    Spawning();
    Spawning(const Spawning&) = delete;
    Spawning& operator=(const Spawning&) = delete;
    ~Spawning();

    static bool is_under_way();
};

}  // namespace mpisample::agent
