#pragma once

// The agent's mappings. A process maps only what its threads use, and none of it counts as the program's locked memory.

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "channel/parts.hpp"

namespace mpisample::agent {

/// These give null on failure. Private memory starts out as zeros.
void* map_private(std::size_t size);
channel::Channel* map_channel(long fd);
channel::QueueMemory* map_queue(std::uint32_t slot);

/// It stays mapped in the child of a fork. Null also if `ulimit -f` has left the part out of the channel.
void* map_part(channel::Part part);

void unmap(void* start, std::size_t size);

/// Of threads that race to set a mapping, the losers give theirs back. Gives the one that is kept.
template <typename Value>
Value* keep_first(std::atomic<Value*>& kept, void* memory) {
    Value* first = nullptr;
    if (memory != nullptr && !kept.compare_exchange_strong(first, static_cast<Value*>(memory)))
        unmap(memory, sizeof(Value));
    return kept;
}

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
