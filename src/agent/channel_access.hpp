#pragma once

#include <cstdint>

#include "channel/layout.hpp"
#include "channel/loadable.hpp"

namespace mpisample::agent {

/// Maps the channel that the settings name. Null if it cannot be reached, or if its recording has ended.
channel::Channel* open_channel();

/// The inode that stands for this process's pid namespace. 0 without /proc.
std::uint64_t own_pid_namespace();

/// For a new child, while `this_process` still describes its parent. It updates the pid namespace there. False if that
/// cannot be told, so that the child's numbers might name a stranger to the wrapper.
bool follow_into_pid_namespace();

/// Whether the program that is about to start, with this verdict on its file, can load the agent in silence and then
/// reach the channel. If a container stands in the way, the wrapper is told how. It opens descriptors.
bool can_hand_on(channel::Verdict program);

}  // namespace mpisample::agent
