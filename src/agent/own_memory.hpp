#pragma once

// The agent's mappings. A process maps only what its threads use, and none of it counts as the program's locked memory.

#include <cstddef>
#include <cstdint>

#include "channel/layout.hpp"

namespace mpisample::agent {

/// All three give null if there is no room. Private memory starts out as zeros.
void* map_private(std::size_t size);
channel::Channel* map_channel(long fd);
channel::QueueMemory* map_queue(std::uint32_t slot);

void unmap(void* start, std::size_t size);

struct AddressRange {
    std::uintptr_t start = 0, end = 0;
};

/// Of the agent's library and the mappings that these functions have made, the lowest that ends above `address`. Empty
/// if there is none.
AddressRange own_range_from(std::uintptr_t address);

/// From now on new mappings would be locked, and are unlocked at once.
void expect_locking();

/// In the child of a fork, which has inherited no queue.
void forget_queues();

}  // namespace mpisample::agent
