#include <algorithm>
#include <bit>

#include "analysis/messages/matching.hpp"
#include "analysis/sites/call_sites.hpp"
#include "analysis/waiting/replayed_run.hpp"
#include "base/error.hpp"

namespace mpisample::analysis {
namespace {

/// Ranks come in rising order and their sends by receiver, so the pairs come out sorted.
void add_sends(const MessageMatcher::Rank& rank, std::int32_t peer, MessageSummary& summary) {
    for (EndpointStore::Reader sends(rank.sends, peer); sends.front() != nullptr; sends.pop()) {
        const Endpoint& send = *sends.front();
        if (rank.is_cancelled(send)) continue;
        if (send.is_gap()) summary.counts.unrecorded += send.bytes;
        if (send.is_gap() || !send.chosen) continue;
        const Traffic message{1, send.bytes};
        summary.counts.sent.add(message);
        const std::size_t size_class = std::bit_width(send.bytes);
        if (summary.sizes.size() <= size_class) summary.sizes.resize(size_class + 1);
        summary.sizes[size_class].add(message);

        if (send.peer < 0) continue;
        const auto receiver = static_cast<std::uint32_t>(send.peer);
        auto& pairs = summary.pairs;
        if (pairs.empty() || pairs.back().sender != rank.rank || pairs.back().receiver != receiver) {
            pairs.push_back({rank.rank, receiver});
        }
        pairs.back().messages.add(message);
    }
}

auto pair_key(const RankPair& pair) {
    return std::pair(pair.sender, pair.receiver);
}

/// Adds the lateness to `pairs`. A pair is missing there if its wait lies within the selection and none of its sends
/// does, and then goes into `new_pairs`.
void add_late_pairs(const LateBySender& late, std::uint32_t receiver, std::vector<RankPair>& pairs,
                    std::vector<RankPair>& new_pairs) {
    for (const auto& [sender, lateness] : late) {
        const std::pair key(sender, receiver);
        const auto found = std::ranges::lower_bound(pairs, key, {}, pair_key);
        const bool known = found != pairs.end() && pair_key(*found) == key;
        (known ? *found : new_pairs.emplace_back(RankPair{sender, receiver})).late.add(lateness);
    }
}

LateBySender add_late_places(const MessageMatcher::Rank& receiver, const RanksByNumber& ranks, MessageCounts& counts,
                             LateByPlaces& by_places) {
    std::map<std::tuple<const MessageMatcher::Rank*, std::uint32_t, std::uint32_t>, LateCalls> by_index;
    match_receives(receiver, ranks, counts, [&](const LateMessage& message) {
        by_index[{message.sender, message.send_place, message.wait_place}].add({1, message.wait_ns});
    });
    LateBySender by_sender;
    for (const auto& [key, lateness] : by_index) {
        const auto& [sender, send_place, wait_place] = key;
        by_places[{sender->places[send_place], receiver.places[wait_place]}][sender->rank].add(lateness);
        by_sender[sender->rank].add(lateness);
    }
    return by_sender;
}

std::vector<CollectiveTraffic> sum_collectives(const std::vector<const MessageMatcher::Rank*>& ranks) {
    std::map<std::string, CollectiveTraffic> by_name;
    for (const MessageMatcher::Rank* rank : ranks) {
        for (const auto& [function, part] : rank->collectives) {
            CollectiveTraffic& total = by_name[function];
            total = {function, total.calls + part.calls, total.bytes_out + part.bytes_out,
                     total.bytes_in + part.bytes_in};
        }
    }
    std::vector<CollectiveTraffic> rows;
    rows.reserve(by_name.size());
    for (auto& [function, total] : by_name) rows.push_back(std::move(total));
    std::ranges::stable_sort(rows, std::greater{}, &CollectiveTraffic::bytes_out);
    return rows;
}

}  // namespace

std::vector<LateSender> rank_late_senders(const LateByPlaces& by_places) {
    std::vector<LateSender> rows;
    for (const auto& [places, by_sender] : by_places) {
        LateSender& row = rows.emplace_back(LateSender{places.first, places.second});
        for (const auto& [sender, lateness] : by_sender) row.late.add(lateness);
        const auto worst = std::ranges::max_element(by_sender, {}, [](const auto& one) { return one.second.wait_ns; });
        row.worst_sender = worst->first;
        row.worst_sender_wait_ns = worst->second.wait_ns;
    }
    std::ranges::stable_sort(rows, {}, [](const LateSender& row) { return -row.late.wait_ns; });
    return rows;
}

MessageMatcher::MessageMatcher(std::size_t files) : ranks_(files) {}

MessageMatcher::~MessageMatcher() = default;

void MessageMatcher::add(std::size_t index, const CallSource& read_calls) {
    ranks_[index] = find_endpoints(read_calls);
}

MessageSummary MessageMatcher::summarize() const {
    RanksByNumber by_number;
    std::vector<const Rank*> ranks;
    for (const Rank& rank : ranks_) {
        if (rank.has_mpi_calls && by_number.emplace(rank.rank, &rank).second) ranks.push_back(&rank);
    }
    std::ranges::sort(ranks, {}, &Rank::rank);

    MessageSummary summary;
    summary.ranks = ranks.size();
    summary.collectives = sum_collectives(ranks);
    for (const Rank* rank : ranks) {
        for (const std::int32_t peer : rank->sends.peers()) add_sends(*rank, peer, summary);
        for (const auto& [target, pair] : rank->one_sided) summary.one_sided.push_back(pair);
        summary.counts.ranks_with_losses += rank->has_losses ? 1 : 0;
    }

    LateByPlaces by_places;
    std::vector<RankPair> new_pairs;
    for (const Rank* rank : ranks) {
        const LateBySender late = add_late_places(*rank, by_number, summary.counts, by_places);
        add_late_pairs(late, rank->rank, summary.pairs, new_pairs);
    }
    summary.pairs.insert(summary.pairs.end(), new_pairs.begin(), new_pairs.end());
    if (!new_pairs.empty()) std::ranges::sort(summary.pairs, {}, pair_key);
    summary.late_senders = rank_late_senders(by_places);
    return summary;
}

MessageSummary summarize_messages(const model::Profile& profile) {
    MessageMatcher matcher(profile.ranks.size());
    if (profile.has_calls) {
        profile.for_each_rank("reading messages", [&](std::size_t index, model::RankReader& rank, unsigned) {
            matcher.add(index, [&](const model::CallVisitor& visit) { return rank.read_calls(visit); });
        });
    }
    MessageSummary summary = matcher.summarize();
    SiteNames sites;
    MessageSummary counted = count_messages(profile, summary.ranks == 0, sites);
    if (summary.ranks == 0) {
        if (counted.ranks == 0)
            throw base::Error(std::string("with or without --trace-mpi, this report needs ") + recorded_calls_remedy);
        require_whole_run(profile.selection);
        summary = std::move(counted);
    }
    for (MatchQueues& queues : find_match_queues(profile)) {
        std::vector<CallPlace> sends;
        for (const std::uint32_t key : queues.send_site_keys) {
            if (queues.from_sender != 0) sends.push_back(sites[key]);
        }
        summary.queues.emplace_back(std::move(queues), std::move(sends));
    }
    return summary;
}

}  // namespace mpisample::analysis
