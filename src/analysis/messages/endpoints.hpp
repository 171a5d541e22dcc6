#pragma once

#include <map>
#include <tuple>

#include "analysis/messages/messages.hpp"
#include "format/mpi_events.hpp"

namespace mpisample::analysis {

/// One end of a message, a probe for it, or a number of ends that were not recorded.
struct Endpoint {
    format::mpi::CommunicatorId communicator = 0;
    std::uint64_t order = 0;  ///< Of posting, within the rank.
    std::uint64_t bytes = 0;
    std::int64_t start_ns = 0;  ///< Of the call that posted a send, or that completed a receive. On the run's clock.
    std::int64_t end_ns = 0;
    std::int32_t peer = 0;
    std::int32_t tag = 0;
    std::uint32_t call = 0;   ///< The same for all that one call did.
    std::uint32_t place = 0;  ///< In Rank::places.
    format::mpi::Kind kind = format::mpi::Kind::send;
    bool partitioned = false;
    bool inexact = false;
    bool chosen = false;     ///< It counts in the results.
    bool matchable = false;  ///< Its place among the messages of its channel is known.

    /// MPI delivers the messages of one channel in the order of posting.
    auto channel() const { return std::tuple(peer, communicator, partitioned, tag); }

    bool is_gap() const {
        return kind == format::mpi::Kind::unrecorded_sends || kind == format::mpi::Kind::unrecorded_receives;
    }
};

struct MessageMatcher::Rank {
    std::uint32_t rank = 0;
    bool has_mpi_calls = false;
    bool has_losses = false;
    std::vector<Endpoint> sends;  ///< Both by channel, and then in order.
    std::vector<Endpoint> receives;
    std::vector<CallPlace> places;
    std::map<std::string, CollectiveTraffic> collectives;
    std::map<std::uint32_t, OneSidedPair> one_sided;  ///< By target.
};

MessageMatcher::Rank find_endpoints(const model::RankTrace& trace);

}  // namespace mpisample::analysis
