#pragma once

// The direct waits, before blame follows them to a cause.

#include <vector>

#include "analysis/replay/replay.hpp"

namespace mpisample::analysis {

/// Ranks are places in Profile::ranks.
struct DirectWait {
    enum class Kind : std::uint8_t { messages, any_source, collectives, finalize };

    Kind kind = Kind::messages;
    std::vector<std::uint32_t> waiters;
    std::uint32_t awaited = 0;  ///< Not for any source.
    double seconds = 0;
};

/// The largest first.
std::vector<DirectWait> direct_waits(const Replay& replay);

}  // namespace mpisample::analysis
