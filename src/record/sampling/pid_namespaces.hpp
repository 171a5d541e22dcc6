#pragma once

#include "channel/layout.hpp"

namespace mpisample::record {

/// The numbers by which the wrapper knows the thread of a slot that is live or has ended. They are the slot's own
/// unless the thread is in a container's pid namespace.
channel::ThreadIds outer_ids(const channel::Channel& channel, const channel::Slot& slot);

}  // namespace mpisample::record
