// Matches the operations of all ranks, and derives each call's needs: the partners that had to arrive before it could
// end, and when they did. docs/waiting.md has the table of who needs whom.
//
// Matching operations have the same key, so sorting by key gathers them into *groups*: a send with its receive, or all
// parts of a collective. With several hosts, earlier passes over the groups estimate the offsets between the clocks.
//
// Where the MPI standard leaves it open whether a call waits for its partner, as for a small send, the need is only
// *observed*. It counts if the partner arrived in the second half of the call, and after all other partners.

#include <algorithm>
#include <numeric>

#include "analysis/replay/clock_offsets.hpp"
#include "analysis/replay/lanes.hpp"

namespace mpisample::analysis {
namespace {

using format::mpi::Dependence;
using model::Operation;
using Group = std::span<const Operation>;
using OperationRole = Operation::Role;

/// Two ranks' times on one host agree to about this.
constexpr std::int64_t clock_error_ns = 1'000;

TurnId any_turn_of(const Operation& operation) {
    return std::min(operation.posted_in, operation.ended_in);
}

class NeedFinder {
public:
    NeedFinder(const Profile& profile, Replay& replay) : profile_(profile), replay_(replay), turns_(replay.turns) {}

    void count_partners(Group group) {
        partners_.resize(turns_.size());
        for_each_flow(group, [&](const Operation*, const Operation& to) { ++partners_[to.ended_in]; });
    }

    void measure_clocks(Group group) {
        for_each_flow(group, [&](const Operation* from, const Operation& to) {
            if (from == nullptr || from->posted_in == no_turn) return;
            const TurnId sent_in = from->ended_in != no_turn ? from->ended_in : from->posted_in;
            clocks_.add_message(start_of(from->posted_in), end_of(to.ended_in), turns_[to.ended_in].call_ns(),
                                turns_[sent_in].call_ns(), partners_[to.ended_in]);
        });
    }

    void settle_clocks() { clocks_.settle(); }

    void add_needs(Group group) {
        for_each_flow(group, [&](const Operation* from, const Operation& to) {
            if (!add_link(from, to, Need::Kind::partner)) turns_[to.ended_in].flags |= Turn::unmatched;
        });
        const Operation* const first = &group.front();
        for (const Operation& operation : group) {
            if (operation.ended_in == no_turn) continue;
            if (operation.role == OperationRole::access) add_access(operation);
            if (operation.role == OperationRole::await_post)
                add_link(first->role == OperationRole::signal ? first : nullptr, operation, Need::Kind::observed);
            if (operation.role != OperationRole::send) continue;
            const Operation* const receive = group.back().role == OperationRole::receive ? &group.back() : nullptr;
            if (operation.is_large && (receive == nullptr || receive->posted_in == no_turn))
                turns_[operation.ended_in].flags |= Turn::unmatched;
            add_link(receive, operation, operation.is_large ? Need::Kind::partner : Need::Kind::observed);
        }
        if (first->role == OperationRole::collective && !first->among_neighbors) add_collective(group);
    }

    /// Stores the needs in the replay, sorted by turn. An observed need that was not the last to arrive is a
    /// coincidence, and is dropped.
    void finish() {
        std::vector<float> latest(turns_.size());
        for (const auto& [turn, need] : found_) latest[turn] = std::max(latest[turn], need.arrival_ns);
        std::erase_if(found_, [&](const auto& entry) {
            return entry.second.kind == Need::Kind::observed && entry.second.arrival_ns < latest[entry.first];
        });
        for (const auto& [turn, need] : found_) ++turns_[turn].first_need;
        std::uint32_t end = 0;
        for (Turn& turn : turns_) turn.first_need = end += turn.first_need;
        replay_.needs.resize(end);
        for (const auto& [turn, need] : found_) replay_.needs[--turns_[turn].first_need] = need;
    }

private:
    ClockOffsets::Moment start_of(TurnId turn) const { return {replay_.lane_of(turn).host, turns_[turn].start_ns}; }
    ClockOffsets::Moment end_of(TurnId turn) const { return {replay_.lane_of(turn).host, turns_[turn].end_ns}; }

    std::int64_t world_rank(const Operation& operation) const {
        return profile_.ranks[replay_.lane_of(any_turn_of(operation)).rank].rank;
    }

    /// Null if that rank's part was not kept. A group has the members of a collective first, sorted by rank.
    const Operation* member_with_rank(Group group, std::int64_t rank) const {
        const auto found = std::ranges::partition_point(group, [&](const Operation& member) {
            return member.role == OperationRole::collective && world_rank(member) < rank;
        });
        const bool is_member = found != group.end() && found->role == OperationRole::collective;
        return is_member && world_rank(*found) == rank ? &*found : nullptr;
    }

    /// Calls `visit(from, to)` for each operation `to` that cannot complete before `from` is posted, such as a receive
    /// and its send. `from` is null if it was not kept.
    template <typename Visit>
    void for_each_flow(Group group, Visit visit) const {
        const Operation& first = group.front();
        const bool is_rooted = first.role == OperationRole::collective && first.peer >= 0;
        const Operation* const root = is_rooted ? member_with_rank(group, first.peer) : nullptr;
        for (const Operation& operation : group) {
            if (operation.dependence == Dependence::root_on_all && root != nullptr && root != &operation &&
                root->ended_in != no_turn) {
                visit(&operation, *root);
            }
            if (operation.ended_in == no_turn) continue;
            if (operation.role == OperationRole::receive || operation.role == OperationRole::await_complete) {
                visit(first.role == OperationRole::send || first.role == OperationRole::signal ? &first : nullptr,
                      operation);
            } else if (operation.role == OperationRole::await_neighbor) {
                visit(member_with_rank(group, operation.peer), operation);
            } else if (operation.dependence == Dependence::all_on_root && operation.peer >= 0 && root != &operation) {
                visit(root, operation);
            }
        }
    }

    void add(TurnId turn, std::uint32_t source, std::int64_t arrival_ns, Need::Kind kind) {
        const std::int64_t call_ns = turns_[turn].call_ns();
        if (turns_[turn].has(Turn::overlapped)) return;
        if (arrival_ns < clock_error_ns) arrival_ns = std::min<std::int64_t>(arrival_ns, 0);
        if (kind == Need::Kind::observed && (arrival_ns <= 0 || 2 * arrival_ns < call_ns)) return;
        found_.push_back({turn, {source, static_cast<float>(std::min(arrival_ns, call_ns)), kind}});
    }

    /// Adds the need of `to` on the posting of `from`. False if that is missing, or came only after the call had ended.
    bool add_link(const Operation* from, const Operation& to, Need::Kind kind) {
        if (from == nullptr || from->posted_in == no_turn) return false;
        const std::int64_t shift_ns =
            clocks_.offset_ns(start_of(from->posted_in), end_of(to.ended_in)) - turns_[to.ended_in].start_ns;
        const std::int64_t arrival_ns = turns_[from->posted_in].start_ns + shift_ns;
        if (arrival_ns > turns_[to.ended_in].call_ns() + clock_error_ns) return false;
        add(to.ended_in, from->posted_in, arrival_ns, kind);
        if (from->ended_in != from->posted_in)
            add_progress(to.ended_in, replay_.lane_of(from->posted_in), shift_ns, arrival_ns, from->ended_in);
        return true;
    }

    /// Detects late progress. Many operations advance only while both sides are inside MPI. That shows as a call which
    /// lasts for as long as the partner stays outside MPI, although both sides have posted, and which ends soon after
    /// the partner returns. The test is that one stretch of the partner covers three quarters of the time from
    /// `ready_ns` to the end of the call.
    ///
    /// `ready_ns` is when the operation was posted on both sides, counted from the start of the call. `shift_ns`
    /// converts the partner's times to the same scale. The partner's turns after `last` are ignored.
    void add_progress(TurnId turn, const Lane& partner, std::int64_t shift_ns, std::int64_t ready_ns, TurnId last) {
        constexpr std::int64_t shortest_ns = 50'000;
        constexpr int most_calls_after_return = 16;
        const std::int64_t call_ns = turns_[turn].call_ns();
        ready_ns = std::max<std::int64_t>(ready_ns, 0);
        if (call_ns - ready_ns < shortest_ns) return;
        const auto after = std::partition_point(turns_.begin() + partner.first + 1, turns_.begin() + partner.end,
                                                [&](const Turn& own) { return own.start_ns + shift_ns <= call_ns; });
        TurnId id = std::min(static_cast<TurnId>(after - turns_.begin()) - 1, last);
        for (int calls = 0; id > partner.first && calls < most_calls_after_return; --id, ++calls) {
            const std::int64_t return_ns = turns_[id].start_ns + shift_ns;
            const std::int64_t outside_ns = return_ns - std::max(ready_ns, replay_.begin_ns(id) + shift_ns);
            if (turns_[id].has(Turn::gap) || return_ns <= ready_ns) return;
            if (4 * outside_ns >= 3 * (call_ns - ready_ns)) return add(turn, id, return_ns, Need::Kind::progress);
        }
    }

    /// In passive-target one-sided communication the target makes no matching call, so an access can only wait for
    /// progress.
    void add_access(const Operation& access) {
        const std::optional<std::size_t> target = profile_.index_of_rank(access.peer);
        if (!target) return;
        const auto index = static_cast<std::uint32_t>(*target);
        const auto lane = std::ranges::lower_bound(replay_.lanes, index, {}, &Lane::rank);
        if (lane == replay_.lanes.end() || lane->rank != index || &*lane == &replay_.lane_of(access.ended_in)) return;
        const Turn& turn = turns_[access.ended_in];
        const std::int64_t offset_ns = clocks_.offset_ns({lane->host, turn.end_ns}, end_of(access.ended_in));
        add_progress(access.ended_in, *lane, offset_ns - turn.start_ns, 0, no_turn);
    }

    /// A member of a collective. `shift_ns` puts its times on a clock that all members share.
    struct Arrival {
        const Operation* member = nullptr;
        std::int64_t shift_ns = 0, time_ns = 0;
    };

    /// Puts the members' times on one clock. With a root, that is the root's. Otherwise the first member to leave on
    /// each host is assumed to leave at the same moment, which becomes time 0.
    std::vector<Arrival> align(Group group) {
        const Operation* const root = group.front().peer >= 0 ? member_with_rank(group, group.front().peer) : nullptr;
        first_exits_.clear();
        for (const Operation& member : group) {
            if (root != nullptr || member.ended_in == no_turn) continue;
            const auto [host, end_ns] = end_of(member.ended_in);
            std::int64_t& first_ns = first_exits_.try_emplace(host, end_ns).first->second;
            first_ns = std::min(first_ns, end_ns);
        }
        std::vector<Arrival> arrivals;
        arrivals.reserve(group.size());
        for (const Operation& member : group) {
            const ClockOffsets::Moment own = start_of(any_turn_of(member));
            const auto exit = first_exits_.find(own.host);
            if (root == nullptr && exit == first_exits_.end()) continue;
            const std::int64_t shift_ns =
                root != nullptr ? clocks_.offset_ns(own, start_of(any_turn_of(*root))) : -exit->second;
            arrivals.push_back({&member, shift_ns, member.posted_in != no_turn ? own.time_ns + shift_ns : INT64_MIN});
        }
        return arrivals;
    }

    void add_collective(Group group) {
        std::vector<Arrival> arrivals = align(group);
        const Dependence dependence = group.front().dependence;
        const bool is_rooted = dependence == Dependence::all_on_root || dependence == Dependence::root_on_all;
        const auto posted =
            std::ranges::count_if(arrivals, [](const Arrival& one) { return one.time_ns != INT64_MIN; });
        for (const Operation& member : group) {
            if (member.ended_in == no_turn) continue;
            const bool needs_all =
                !is_rooted || (dependence == Dependence::root_on_all && world_rank(member) == member.peer);
            turns_[member.ended_in].flags |=
                Turn::collective | (needs_all && posted != member.members ? Turn::unmatched : 0);
        }
        if (posted == 0) return;
        const Arrival last = std::ranges::max(arrivals, {}, &Arrival::time_ns);
        if (!is_rooted && last.time_ns <= clock_error_ns) return add_meeting(arrivals, last);

        // The collective did not act as a barrier, and which members pass data to which is the library's choice. Assume
        // that each member needed the last one that arrived before it left.
        std::ranges::stable_sort(arrivals, {}, &Arrival::time_ns);
        for (const auto& [member, shift_ns, time_ns] : arrivals) {
            if (member->ended_in == no_turn) continue;
            const Turn& turn = turns_[member->ended_in];
            const auto later = std::ranges::upper_bound(arrivals, turn.end_ns + shift_ns, {}, &Arrival::time_ns);
            if (later == arrivals.begin() || later[-1].member == member || later[-1].time_ns == INT64_MIN) continue;
            add(member->ended_in, later[-1].member->posted_in, later[-1].time_ns - shift_ns - turn.start_ns,
                dependence == Dependence::all_on_all ? Need::Kind::partner : Need::Kind::observed);
        }
    }

    void add_meeting(std::span<const Arrival> arrivals, const Arrival& last) {
        const auto number = static_cast<std::uint32_t>(replay_.meetings.size());
        Meeting meeting{static_cast<std::uint32_t>(replay_.members.size()), 0, last.member->posted_in};
        const auto waits_from_ns = [&](const Arrival& one) {
            const bool has_request = one.member->ended_in != no_turn && one.member->ended_in != one.member->posted_in;
            return has_request ? turns_[one.member->ended_in].start_ns + one.shift_ns : INT64_MIN;
        };
        const Arrival last_to_wait = std::ranges::max(arrivals, {}, waits_from_ns);
        for (const auto& [member, shift_ns, time_ns] : arrivals) {
            if (member->posted_in != no_turn) {
                replay_.members.push_back({member->posted_in, static_cast<float>(last.time_ns - time_ns)});
                ++meeting.member_count;
            }
            if (member->ended_in == no_turn) continue;
            const std::int64_t start_ns = turns_[member->ended_in].start_ns + shift_ns;
            add(member->ended_in, number, last.time_ns - start_ns, Need::Kind::meeting);
            if (member == last_to_wait.member || waits_from_ns(last_to_wait) == INT64_MIN) continue;
            add_progress(member->ended_in, replay_.lane_of(last_to_wait.member->ended_in),
                         last_to_wait.shift_ns - start_ns, last.time_ns - start_ns, last_to_wait.member->ended_in);
        }
        replay_.meetings.push_back(meeting);
    }

    const Profile& profile_;
    Replay& replay_;
    std::vector<Turn>& turns_;
    ClockOffsets clocks_;
    std::vector<std::uint32_t> partners_;                ///< By turn: how many operations it depends on.
    std::map<std::uint32_t, std::int64_t> first_exits_;  ///< By host.
    std::vector<std::pair<TurnId, Need>> found_;
};

/// Sorts by key, role and turn. Keys are hashes, so a counting sort on their top bits first splits the operations into
/// small, even buckets.
void sort_by_key(std::vector<Operation>& operations) {
    const int shift = 64 - std::clamp(static_cast<int>(std::bit_width(operations.size())) - 4, 1, 16);
    std::vector<std::uint32_t> ends((std::size_t{1} << (64 - shift)) + 1);
    for (const Operation& operation : operations) ++ends[(operation.key >> shift) + 1];
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    std::vector<Operation> sorted(operations.size());
    for (const Operation& operation : operations) sorted[ends[operation.key >> shift]++] = operation;
    std::uint32_t first = 0;
    for (const std::uint32_t end : ends) {
        std::sort(sorted.begin() + std::exchange(first, end), sorted.begin() + end,
                  [](const Operation& a, const Operation& b) {
                      return std::tuple(a.key, a.role, any_turn_of(a)) < std::tuple(b.key, b.role, any_turn_of(b));
                  });
    }
    operations = std::move(sorted);
}

template <typename Visit>
void for_each_group(std::span<const Operation> operations, Visit visit) {
    while (!operations.empty()) {
        std::size_t size = 1;
        while (size < operations.size() && operations[size].key == operations[0].key && operations[0].key != 0) ++size;
        visit(operations.first(size));
        operations = operations.subspan(size);
    }
}

}  // namespace

void match_operations(const Profile& profile, std::vector<Operation> operations, Replay& replay) {
    sort_by_key(operations);
    NeedFinder finder(profile, replay);
    if (profile.spans_hosts()) {
        for_each_group(operations, [&](Group group) { finder.count_partners(group); });
        for_each_group(operations, [&](Group group) { finder.measure_clocks(group); });
        finder.settle_clocks();
    }
    for_each_group(operations, [&](Group group) { finder.add_needs(group); });
    operations = std::vector<Operation>();
    finder.finish();
}

}  // namespace mpisample::analysis
