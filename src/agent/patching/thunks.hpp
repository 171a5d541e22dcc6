#pragma once

// A thunk is a few instructions that call a timed function on behalf of one call site, run the return hook, and jump
// back to that site. Its true return address is in a table beside it, not on a per-thread shadow stack, and the agent's
// .eh_frame says so. So exceptions, longjmp, thread cancellation and coroutines work as they do untraced.

#include <atomic>
#include <cstdint>

#include "arch/hooks.hpp"

extern "C" {
struct TrueReturn {
    alignas(THUNK_SIZE) std::uintptr_t address;
};
// NOLINTBEGIN(bugprone-dynamic-static-initializers): thunk_area.S defines them.
[[gnu::visibility("hidden")]] extern std::uint8_t mpisample_thunks[];
[[gnu::visibility("hidden")]] extern TrueReturn mpisample_true_returns[];
// NOLINTEND(bugprone-dynamic-static-initializers)
}

namespace mpisample::agent::patching {

/// Writes the thunks and makes them executable. False if the system forbids that.
bool prepare_thunks();

inline std::uintptr_t offset_in_thunks(std::uintptr_t address) {
    return address - reinterpret_cast<std::uintptr_t>(mpisample_thunks);
}

inline bool is_in_thunk(std::uintptr_t address) {
    return offset_in_thunks(address) < THUNK_AREA_SIZE;
}

/// Where the thunk that holds this address returns to.
inline std::uintptr_t true_return_of(std::uintptr_t address) {
    return mpisample_true_returns[offset_in_thunks(address) / THUNK_SIZE].address;
}

/// The call site's thunk. Without `may_add`, or if the table is full, a site that has none gets 0. The thunks form an
/// open-addressing hash table from which nothing is removed, so it needs no lock.
template <bool may_add>
std::uintptr_t thunk_for(std::uintptr_t return_address) {
    constexpr unsigned most_probes = 256;
    std::uintptr_t index = return_address * 0x9e3779b97f4a7c15 >> (64 - THUNK_COUNT_BITS);
    for (unsigned probe = 1; probe <= most_probes; ++probe) {
        const std::atomic_ref<std::uintptr_t> owner(mpisample_true_returns[index].address);
        std::uintptr_t found = owner.load(std::memory_order_relaxed);
        if (found == 0 && !may_add) return 0;
        if (found == 0 && owner.compare_exchange_strong(found, return_address)) found = return_address;
        if (found == return_address) return reinterpret_cast<std::uintptr_t>(mpisample_thunks + index * THUNK_SIZE);
        index = (index + probe) % (1U << THUNK_COUNT_BITS);
    }
    return 0;
}

}  // namespace mpisample::agent::patching
