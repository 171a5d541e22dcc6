#pragma once

#include <functional>
#include <unordered_map>

#include "analysis/messages/endpoints.hpp"

namespace mpisample::analysis {

using RanksByNumber = std::unordered_map<std::int64_t, const MessageMatcher::Rank*>;

/// A call that waited for one or more sends to begin, and the last of them.
struct LateMessage {
    const MessageMatcher::Rank* sender = nullptr;
    std::uint32_t send_place = 0;
    std::uint32_t wait_place = 0;
    std::int64_t wait_ns = 0;
};

/// Pairs a rank's receives with their sends. Adds to `received`, `matched` and the clock figures of the counts.
void match_receives(const MessageMatcher::Rank& receiver, const RanksByNumber& ranks, MessageCounts& counts,
                    const std::function<void(const LateMessage&)>& add_late);

using LateBySender = std::map<std::uint32_t, LateCalls>;
using LateByPlaces = std::map<std::pair<CallPlace, CallPlace>, LateBySender>;

/// The longest wait first.
std::vector<LateSender> rank_late_senders(const LateByPlaces& by_places);

}  // namespace mpisample::analysis
