#pragma once

// Estimates the depths of MPI's two match queues from the recorded calls alone, without looking inside the library.
//
// A message that arrives before its receive is posted waits in the unexpected queue. Each posted receive takes at most
// one message, so at any moment
//
//     unexpected >= messages sent to the rank - receives that it has posted.
//
// The rank's own count is exact at each call that it has kept. For a sender we take the count at its last kept call,
// which can only be too low, so the bound holds. The depth includes messages that are still in transit.
//
// A receive that is posted before its message waits in the posted queue, and in the same way
//
//     posted >= receives that the rank has posted - messages sent to it.
//
// For this bound to hold, a sender's count must not be too low, so we take that at its next kept call.

#include <vector>

#include "model/profile.hpp"

namespace mpisample::analysis {

struct MatchQueues {
    struct Depth {
        std::int64_t time_ns = 0;
        std::uint64_t unexpected = 0, posted = 0;
    };

    std::uint32_t rank = 0;
    Depth most_unexpected{}, most_posted{};

    // The sender with the most messages in the unexpected queue, at the time when that is longest.
    std::uint32_t sender = 0;
    std::uint64_t from_sender = 0;
    std::vector<std::uint32_t> send_site_keys{};  ///< The one or two call sites that sent most of those messages.

    std::vector<Depth> over_time{};  ///< The greatest depths in each part of the run that has a kept call.
};

/// The deepest first. Ranks whose queues stay short are left out, as are those that receive on several threads.
std::vector<MatchQueues> find_match_queues(const model::Profile& profile);

}  // namespace mpisample::analysis
