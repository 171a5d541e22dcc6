#pragma once

// How long MPI's two match queues grow, from the calls alone.
//
// A message that arrives before its receive is posted waits in the unexpected queue. Each posted receive takes at most
// one message, so at any moment
//
//     unexpected >= messages sent to the rank - receives that it has posted.
//
// The rank's own count is exact at each call that it has kept. A sender's is that of its last kept call, which is
// lower. So the depth is a lower bound. It includes the messages that are still on their way.
//
// A receive that is posted before its message waits in the posted queue, and in the same way
//
//     posted >= receives that the rank has posted - messages sent to it.
//
// Here a sender's count has to be too high, so it is that of its next kept call.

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

    // Who has the largest part of the unexpected queue when that is longest.
    std::uint32_t sender = 0;
    std::uint64_t from_sender = 0;
    std::vector<std::uint32_t> send_site_keys{};  ///< The one or two sites that it has sent most from meanwhile.

    std::vector<Depth> over_time{};  ///< The most in each part of the run that has a kept call.
};

/// The deepest first. Ranks whose queues stay short are left out, as are those that receive on several threads.
std::vector<MatchQueues> find_match_queues(const model::Profile& profile);

}  // namespace mpisample::analysis
