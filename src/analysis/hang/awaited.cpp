#include "analysis/hang/awaited.hpp"

#include <algorithm>
#include <numeric>

namespace mpisample::analysis {
namespace {

using format::mpi::CounterKey;
using EventKind = format::mpi::Kind;

bool is_collective(const format::mpi::Event& event) {
    return event.kind == EventKind::collective || event.kind == EventKind::sync;
}

RankPosition::Operation operation_of(const format::mpi::Event& event) {
    if (is_collective(event)) return RankPosition::Operation::collective;
    if (event.kind == EventKind::receive_posted) return RankPosition::Operation::receive;
    return event.kind == EventKind::send ? RankPosition::Operation::send : RankPosition::Operation::one_sided;
}

}  // namespace

AwaitedRanks::AwaitedRanks(const Profile& profile, std::span<const RankSnapshot> snapshots,
                           std::vector<std::vector<std::uint32_t>>& sets)
    : profile_(profile), snapshots_(snapshots), sets_(sets) {
    constexpr std::uint32_t largest_world = 1 << 24;
    std::uint32_t world_size = profile.run.header.world_size;
    for (std::size_t index = 0; index < snapshots.size(); ++index) {
        const auto& counts = snapshots[index].counts;
        if (!counts) continue;
        for (const auto& [key, count] : *counts) {
            if (key.sort != CounterKey::Sort::collectives) continue;
            auto& [ranks, size] = members_[key.communicator];
            ranks.push_back(profile.ranks[index].rank);
            size = static_cast<std::uint32_t>(key.peer);
            if (key.communicator == format::mpi::world) world_size = size;
        }
    }
    auto& [world, size] = members_[format::mpi::world];
    world.resize(size = std::min(world_size, largest_world));
    std::iota(world.begin(), world.end(), 0);
}

std::optional<std::uint64_t> AwaitedRanks::count_of(std::int64_t rank, const CounterKey& key) const {
    const auto index = profile_.index_of_rank(rank);
    if (!index) return std::nullopt;
    const auto& counts = snapshots_[*index].counts;
    if (!counts) return std::nullopt;
    const auto found = counts->find(key);
    return found != counts->end() ? found->second : 0;
}

bool AwaitedRanks::is_open(std::size_t index, const Event& event) const {
    const CounterKey::Sort other_side = event.kind == EventKind::send    ? CounterKey::Sort::receives
                                        : event.kind == EventKind::await ? CounterKey::Sort::signals
                                                                         : CounterKey::Sort::sends;
    const auto own_rank = static_cast<std::int32_t>(profile_.ranks[index].rank);
    const auto count = count_of(event.peer, {event.communicator, own_rank, tag_class(event), other_side});
    return !count || event.number == 0 || *count < event.number;
}

/// Whether `member` is blocked in a different collective with the same sequence number. Such calls never match.
bool AwaitedRanks::is_in_another_collective(std::uint32_t member, const model::Standstill& waiter,
                                            const Event& event) const {
    const auto index = profile_.index_of_rank(member);
    if (!index) return false;
    const model::Standstill& other = snapshots_[*index].still;
    return std::ranges::any_of(other.lists.pending, [&](const Event& theirs) {
        if (!is_collective(theirs) || theirs.communicator != event.communicator || theirs.number != event.number ||
            theirs.tag != 0) {
            return false;
        }
        const bool has_request = theirs.has(format::mpi::flag::nonblocking);
        return theirs.collective != event.collective || has_request != event.has(format::mpi::flag::nonblocking) ||
               (event.kind == EventKind::sync && !has_request && other.call != waiter.call);
    });
}

std::size_t AwaitedRanks::add_set(std::vector<std::uint32_t> ranks) {
    std::ranges::sort(ranks);
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    if (ranks.empty()) return 0;
    sets_.push_back(std::move(ranks));
    return sets_.size() - 1;
}

AwaitedRanks::RankSet AwaitedRanks::members_of(format::mpi::CommunicatorId communicator) {
    const auto [known, is_new] = known_sets_.try_emplace({communicator, 0, format::mpi::Collective::none, ""});
    if (is_new) known->second = {add_set(members_[communicator].first), false};
    return known->second;
}

AwaitedRanks::RankSet AwaitedRanks::absent_members(const model::Standstill& waiter, const Event& event) {
    // The starts of a persistent collective have no counter.
    if (event.tag != 0) return {0, false};
    const auto [known, is_new] =
        known_sets_.try_emplace({event.communicator, event.number, event.collective, waiter.call});
    if (!is_new) return known->second;
    const auto& [members, size] = members_[event.communicator];
    const CounterKey key{event.communicator, static_cast<std::int32_t>(size), 0, CounterKey::Sort::collectives};
    std::vector<std::uint32_t> absent;
    for (const std::uint32_t member : members) {
        if (count_of(member, key).value_or(0) < event.number || is_in_another_collective(member, waiter, event))
            absent.push_back(member);
    }
    return known->second = {add_set(std::move(absent)), members.size() == size};
}

bool AwaitedRanks::describe(std::size_t index, RankPosition& position) {
    using format::mpi::Dependence;
    const model::Standstill& still = snapshots_[index].still;
    const bool takes_any = still.lists.takes_any || still.activity == RankSnapshot::Activity::polling;

    // A receive certainly needs its sender. A send only possibly needs its receiver, since MPI may buffer it, and a
    // collective need not depend on every member.
    struct Peers {
        std::vector<std::uint32_t> ranks;
        const Event* first = nullptr;
    } needed, possible;
    const Event *collective = nullptr, *wildcard = nullptr;
    bool is_whole = !still.lists.has_more_pending;
    for (const Event& event : still.lists.pending) {
        const bool is_open_here =
            is_collective(event) ? absent_members(still, event).number != 0 : event.peer >= 0 && is_open(index, event);
        if (event.peer == format::mpi::any_peer && wildcard == nullptr) wildcard = &event;
        if (!is_open_here) {
            is_whole &= !takes_any && event.peer != format::mpi::any_peer && !is_collective(event);
        } else if (is_collective(event)) {
            is_whole &= std::exchange(collective, &event) == nullptr;
        } else {
            const bool is_needed = event.kind != EventKind::send && event.number != 0 && !takes_any;
            Peers& peers = is_needed ? needed : possible;
            peers.ranks.push_back(static_cast<std::uint32_t>(event.peer));
            if (peers.first == nullptr) peers.first = &event;
            const CounterKey wildcards{event.communicator, 0, 0, CounterKey::Sort::open_wildcards};
            is_whole &= event.number != 0 && (event.kind != EventKind::send || count_of(event.peer, wildcards) == 0);
        }
    }

    const auto tell = [&](const Event& event, std::size_t set, bool needs_all) {
        position.operation = operation_of(event);
        const bool is_message = event.kind == EventKind::send || event.kind == EventKind::receive_posted;
        if (is_message && event.tag != format::mpi::any_tag) position.tag = event.tag;
        position.waits_for = set;
        position.needs_all = needs_all;
    };
    if (needed.first != nullptr) {
        tell(*needed.first, add_set(std::move(needed.ranks)), true);
        return true;
    }
    if (collective != nullptr) {
        const RankSet absent = absent_members(still, *collective);
        const Dependence dependence = format::mpi::dependence_of(collective->collective);
        const bool is_root = collective->peer == static_cast<std::int64_t>(profile_.ranks[index].rank);
        tell(*collective, absent.number,
             !takes_any && !collective->has(format::mpi::flag::neighbors) &&
                 (dependence == Dependence::all_on_all || (dependence == Dependence::root_on_all && is_root)));
        return position.needs_all || (is_whole && absent.is_whole && possible.first == nullptr);
    }
    if (wildcard != nullptr) {
        tell(*wildcard, members_of(wildcard->communicator).number, false);
        position.any_source = true;
    } else if (possible.first != nullptr) {
        tell(*possible.first, add_set(std::move(possible.ranks)), false);
        return is_whole;
    } else if (!still.lists.pending.empty()) {
        tell(still.lists.pending.front(), 0, false);
    }
    return false;
}

}  // namespace mpisample::analysis
