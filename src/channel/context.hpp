#pragma once

#include <cstdint>

namespace mpisample::channel {

/// Ties a sample to its thread's current turn (see base/context.hpp). A turn's class is known only when the turn ends,
/// so it is reported with the next turn that is sampled.
///
/// Only the thread writes the turn, and it is read only while the thread is not running its own code: by its signal
/// handler, or by the wrapper while the thread sleeps. So no atomics are needed.
struct ThreadContext {
    std::uint32_t turn = 0;  ///< Counts the turns that were sampled, from 1. 0 before the thread's first MPI call.
    std::uint32_t previous_class = 0;
    bool in_call = false;  ///< Inside an MPI call that may end the turn, rather than in the work before it.
    bool was_seen = false;

    /// Returns a copy for a sample, and marks the current turn as sampled.
    ThreadContext see() {
        was_seen = true;
        return *this;
    }
};

}  // namespace mpisample::channel
