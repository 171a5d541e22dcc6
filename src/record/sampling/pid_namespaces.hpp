#pragma once

#include "channel/layout.hpp"

namespace mpisample::record {

/// The pid and tid of a live or ended slot's thread, in the wrapper's pid namespace. They differ from the slot's own
/// only if the thread is in a container's pid namespace.
channel::ThreadIds outer_ids(const channel::Channel& channel, const channel::Slot& slot);

}  // namespace mpisample::record
