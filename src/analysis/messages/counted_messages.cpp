// The messages of a run that was not traced. Their numbers and sizes are counted exactly, and the replay estimates who
// has waited for whom.

#include <cmath>
#include <mutex>

#include "analysis/messages/matching.hpp"
#include "analysis/waiting/replayed_run.hpp"

namespace mpisample::analysis {
namespace {

using format::PeerField;

/// Adds one rank's counts to the summary. Returns how many rows of calls it has, which is 0 if it made no MPI call.
std::size_t add_counts(const model::RankCounts& counts, std::uint32_t rank, MessageSummary& summary,
                       std::map<std::string, CollectiveTraffic>& collectives) {
    for (const auto& [peer, tallies] : counts.peers) {
        const std::uint32_t width = peer.is_block ? format::PeerRange::ranks_in_block : 1;
        const Traffic sent{tallies.of(PeerField::sends), tallies.of(PeerField::sent_bytes)};
        const Traffic puts{tallies.of(PeerField::puts), tallies.of(PeerField::put_bytes)};
        const Traffic gets{tallies.of(PeerField::gets), tallies.of(PeerField::get_bytes)};
        if (sent.count != 0) summary.pairs.push_back({rank, peer.first, sent, {}, width});
        if (puts.count + gets.count != 0) summary.one_sided.push_back({rank, peer.first, puts, gets, width});
        summary.counts.received += tallies.of(PeerField::receives);
    }
    for (const auto& [size_class, tallies] : counts.sent_sizes) {
        const Traffic sent{tallies.of(format::MessageField::messages), tallies.of(format::MessageField::bytes)};
        if (summary.sizes.size() <= size_class) summary.sizes.resize(size_class + 1);
        summary.sizes[size_class].add(sent);
        summary.counts.sent.add(sent);
    }
    for (const model::CountedCalls& calls : counts.calls) {
        if (calls.size_class == format::no_size_class || !is_collective(calls.call)) continue;
        CollectiveTraffic& total = collectives[calls.call];
        total = {calls.call, total.calls + calls.tallies.of(format::CallField::calls),
                 total.bytes_out + calls.tallies.of(format::CallField::sent),
                 total.bytes_in + calls.tallies.of(format::CallField::received)};
    }
    return counts.calls.size();
}

void add_late_senders(const model::Profile& profile, const SiteNames& sites, MessageSummary& summary) {
    const MpiStacks mpi(profile);
    const ReplayedRun run(profile, mpi);
    const Replay& replay = run.replay;
    struct Waits {
        double calls = 0, wait_ns = 0;
        LateCalls rounded() const { return {static_cast<std::uint64_t>(std::llround(calls)), std::llround(wait_ns)}; }
    };
    const auto place_of = [&](const Turn& turn) {
        return std::pair(turn.call, format::mpi::site_of_class(turn.turn_class));
    };
    using PlaceKey = decltype(place_of(Turn()));
    std::map<std::tuple<PlaceKey, PlaceKey, std::uint32_t>, Waits> by_places;
    std::map<std::pair<std::uint32_t, std::uint32_t>, Waits> by_pair;
    for (TurnId id = 0; id < replay.turns.size(); ++id) {
        const Turn& turn = replay.turns[id];
        if (turn.cause == no_turn || turn.has(Turn::collective) || replay.counted_wait_ns(id) <= 0) continue;
        const std::uint32_t sender = profile.ranks[replay.lane_of(turn.cause).rank].rank;
        for (Waits* waits : {&by_places[{place_of(replay.turns[turn.cause]), place_of(turn), sender}],
                             &by_pair[{sender, profile.ranks[replay.lane_of(id).rank].rank}]})
            *waits = {waits->calls + turn.weight, waits->wait_ns + replay.counted_wait_ns(id)};
    }
    for (RankPair& pair : summary.pairs) {
        const auto waits = by_pair.find({pair.sender, pair.receiver});
        if (waits != by_pair.end() && pair.receivers == 1) pair.late = waits->second.rounded();
    }
    const auto named = [&](const PlaceKey& key) {
        const auto site = sites.find(key.second);
        return CallPlace{replay.calls[key.first], site != sites.end() ? site->second.site : ""};
    };
    LateByPlaces late;
    for (const auto& [key, waits] : by_places) {
        const auto& [send, wait, sender] = key;
        late[{named(send), named(wait)}][sender].add(waits.rounded());
    }
    summary.late_senders = rank_late_senders(late);
}

}  // namespace

MessageSummary count_messages(const model::Profile& profile, bool with_waits, SiteNames& sites) {
    MessageSummary summary;
    summary.is_counted = true;
    std::map<std::string, CollectiveTraffic> collectives;
    std::mutex mutex;
    profile.for_each_rank("reading messages", [&](std::size_t index, model::RankReader& rank, unsigned) {
        const model::RankCounts counts = rank.mpi_counts();
        const std::scoped_lock lock(mutex);
        summary.ranks += add_counts(counts, profile.ranks[index].rank, summary, collectives) != 0 ? 1 : 0;
        summary.counts.ranks_with_losses += !profile.ranks[index].ending || counts.uncounted != 0 ? 1 : 0;
        for (const model::CountedCalls& calls : counts.calls) {
            if (calls.callers.empty() || sites.contains(calls.site_key)) continue;
            const symbols::Frame& frame = calls.callers.front()->back();
            sites[calls.site_key] = {calls.call, model::site_text(frame.name, frame.file, frame.line)};
        }
    });
    std::ranges::sort(summary.pairs, {},
                      [](const RankPair& pair) { return std::tuple(pair.sender, pair.receiver, pair.receivers); });
    std::ranges::sort(summary.one_sided, {},
                      [](const OneSidedPair& pair) { return std::tuple(pair.origin, pair.target, pair.targets); });
    for (auto& [call, total] : collectives) summary.collectives.push_back(std::move(total));
    std::ranges::stable_sort(summary.collectives, std::greater{}, &CollectiveTraffic::bytes_out);
    if (with_waits && profile.run.header.event_is_time && !summary.pairs.empty())
        add_late_senders(profile, sites, summary);
    return summary;
}

}  // namespace mpisample::analysis
