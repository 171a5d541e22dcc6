#pragma once

// What agent and wrapper tell each other when a program enters a container. docs/containers.md has the model.

#include <array>
#include <atomic>
#include <cstdint>

#include "channel/loadable.hpp"

namespace mpisample::channel {

/// Why an agent could not hand itself on to a program in a container.
enum class Obstacle : std::uint32_t { none, other_libc, library_hidden, no_proc, own_network, other_user };

/// A process for which one of these is another file than for the wrapper is in a container.
constexpr std::array<const char*, 4> container_marks{"/", "/proc/self/ns/mnt", "/proc/self/ns/user",
                                                     "/proc/self/ns/pid"};

/// An agent compares its surroundings with the wrapper's.
struct Surroundings {
    std::array<FileId, container_marks.size()> marks;
    FileId library;                  ///< The agent's. An image can have another file under the same name.
    std::uint64_t pid_namespace;     ///< The inode of /proc/self/ns/pid.
    std::atomic<Obstacle> obstacle;  ///< The latest that an agent has met.
};

/// The numbers of a thread and of its process.
struct ThreadIds {
    std::int32_t pid, tid;
};

}  // namespace mpisample::channel
