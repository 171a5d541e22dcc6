#pragma once

// What agent and wrapper tell each other when a program enters a container. docs/containers.md has the model.

#include <array>
#include <atomic>
#include <cstdint>

#include "channel/loadable.hpp"

namespace mpisample::channel {

/// Why an agent could not get itself preloaded into a program that starts in a container.
enum class Obstacle : std::uint32_t { none, other_libc, library_hidden, no_proc, own_network, other_user };

/// A process is in a container if any of these paths leads to a different file for it than for the wrapper.
constexpr std::array<const char*, 4> container_marks{"/", "/proc/self/ns/mnt", "/proc/self/ns/user",
                                                     "/proc/self/ns/pid"};

/// The wrapper's root, namespaces and agent library, with which an agent compares its own.
struct Surroundings {
    std::array<FileId, container_marks.size()> marks;
    FileId library;  ///< The agent's library. A container image can have a different file at the same path.
    std::uint64_t pid_namespace;     ///< The inode of /proc/self/ns/pid.
    std::atomic<Obstacle> obstacle;  ///< The latest one that any agent has run into.
};

/// A thread's id and that of its process.
struct ThreadIds {
    std::int32_t pid, tid;
};

}  // namespace mpisample::channel
