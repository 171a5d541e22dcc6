#pragma once

// Creates and tracks the agent's memory mappings, so that mlockall can leave them out. A process maps only the parts of
// the channel that its threads use.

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

/// Publishes a new mapping in `kept`. If another thread was first, it unmaps this one. Returns the mapping that won.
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

/// The lowest of the agent's ranges that ends above `address`, or an empty range. These are the agent's library and the
/// mappings that were made by the functions above.
AddressRange own_range_from(std::uintptr_t address);

/// Call it after mlockall(MCL_FUTURE). From then on the agent unlocks each private mapping that it makes.
void expect_locking();

/// Call it in the child of a fork, which does not inherit the queues (MADV_DONTFORK).
void forget_queues();

}  // namespace mpisample::agent
