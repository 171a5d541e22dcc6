#pragma once

#include <limits>
#include <map>
#include <unordered_set>

#include "analysis/messages/endpoint_store.hpp"
#include "analysis/messages/messages.hpp"

namespace mpisample::analysis {

struct MessageMatcher::Rank {
    std::uint32_t rank = 0;
    bool has_mpi_calls = false;
    bool has_losses = false;
    EndpointStore sends;
    EndpointStore receives;
    std::vector<CallPlace> places;
    std::map<std::string, CollectiveTraffic> collectives;
    std::map<std::uint32_t, OneSidedPair> one_sided;  ///< By target.

    /// These two hold values of Endpoint::order. They are kept apart because they become known only after the endpoints
    /// that they concern are packed.
    std::unordered_set<std::uint64_t> cancelled;
    std::uint64_t first_uncounted = std::numeric_limits<std::uint64_t>::max();

    bool is_cancelled(const Endpoint& send) const { return !cancelled.empty() && cancelled.contains(send.order); }
    bool can_match(const Endpoint& end) const { return end.matchable && end.order < first_uncounted; }
};

MessageMatcher::Rank find_endpoints(const MessageMatcher::CallSource& read_calls);

}  // namespace mpisample::analysis
