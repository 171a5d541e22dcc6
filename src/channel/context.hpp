#pragma once

#include <cstdint>

namespace mpisample::channel {

/// Ties a sample to its thread's turn. A turn's class is known only when it ends, so the next one that is sampled
/// carries it. The thread writes this, and it is read only while the thread stands still: by its own signal handler, or
/// by the wrapper while it sleeps. So plain stores are enough.
struct ThreadContext {
    std::uint32_t turn = 0;  ///< Counts the turns that were sampled, from 1. 0 before the thread's first MPI call.
    std::uint32_t previous_class = 0;
    bool in_call = false;  ///< In a call that may end the turn, as against the stretch before it.
    bool was_seen = false;

    /// For a sample.
    ThreadContext see() {
        was_seen = true;
        return *this;
    }
};

}  // namespace mpisample::channel
