#pragma once

// Who waited for whom directly, without following chains of waits to their origin as blame does.

#include <vector>

#include "analysis/replay/replay.hpp"

namespace mpisample::analysis {

/// Ranks are indices into Profile::ranks.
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
