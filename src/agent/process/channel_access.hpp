#pragma once

#include <cstdint>

#include "channel/layout.hpp"
#include "channel/loadable.hpp"

namespace mpisample::agent {

/// Maps the channel that the settings name. Null if it cannot be reached, or if its recording has ended.
channel::Channel* open_channel();

/// The inode that identifies this process's pid namespace, or 0 without /proc.
std::uint64_t own_pid_namespace();

/// Updates the pid namespace in `this_process`. Call it in a new child, while `this_process` still describes the
/// parent. Returns false if the namespace is unknown: the wrapper could then mistake the child's ids for another
/// process's.
bool follow_into_pid_namespace();

/// Whether to preload the agent into a program that is about to start, given the verdict on its file. True if the
/// program can load the agent without complaint, and the agent can then reach the channel. If a container prevents
/// that, the reason is left for the wrapper. It opens descriptors, so call it through run_with_own_descriptors().
bool can_preload_into(channel::Verdict program);

}  // namespace mpisample::agent
