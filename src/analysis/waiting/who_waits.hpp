#pragma once

// The direct waits, before blame follows them to a cause.

#include <span>
#include <vector>

#include "analysis/waiting/wait_graph.hpp"

namespace mpisample::analysis {

/// Ranks are places in Profile::ranks.
struct DirectWait {
    Wait::Kind kind = Wait::Kind::unknown;
    std::vector<std::uint32_t> waiters;
    std::vector<std::uint32_t> awaited;  ///< Empty if it is not known, or if a collective's members wait alike.
    double amount = 0;                   ///< In periods.
};

/// The largest first. In a collective, those that wait at least half as long as the longest wait for the others.
/// Those have a row of their own, and may have waited for any member.
std::vector<DirectWait> direct_waits(std::span<const Wait> waits);

}  // namespace mpisample::analysis
