#include "analysis/replay/lanes.hpp"

#include <algorithm>
#include <numeric>

#include "base/numbering.hpp"

namespace mpisample::analysis {
namespace {

using RecordedFlag = format::mpi::Turn::Flag;

/// Appends one rank's lanes to a replay.
class LaneWriter {
public:
    LaneWriter(Replay& replay, const ReplayBuilder::SleepShare& sleep_share)
        : replay_(replay), sleep_share_(sleep_share) {}

    void begin_lane(std::int64_t begin_ns, bool stands_for_rank) {
        const auto first = static_cast<TurnId>(replay_.turns.size());
        replay_.lanes.push_back({0, 0, first, first, stands_for_rank});
        begin_segment({.start_ns = begin_ns, .end_ns = begin_ns});
        last_longest_ns_ = 0;
    }

    std::int64_t end_ns() const { return replay_.turns.back().end_ns; }

    /// Appends a thread to the current lane, and stores the id of each of its turns in `ids`.
    void add_thread(const model::ThreadTurns& thread, std::span<TurnId> ids) {
        // The time before a thread's first call becomes a turn of class 0, as does the time after its last.
        if (thread.turns.front().has(RecordedFlag::starts_mpi)) add({.start_ns = thread.turns.front().begin_ns});
        for (std::size_t index = 0; index < ids.size(); ++index) {
            const model::RecordedTurn& recorded = thread.turns[index];
            if (recorded.has(RecordedFlag::follows_pause)) {
                add_gap(recorded.begin_ns, std::nullopt);
            } else if (recorded.has(RecordedFlag::follows_gap)) {
                add_gap(recorded.begin_ns, Gap{0, recorded.skipped_ns, last_longest_ns_ = recorded.longest_skipped_ns});
            }
            ids[index] = add(turn_from(recorded));
        }
        add_tail(thread);
    }

private:
    TurnId add(Turn turn) {
        turn.start_ns = std::max(turn.start_ns, end_ns());
        turn.end_ns = std::max(turn.end_ns, turn.start_ns);
        turn.segment = static_cast<std::uint32_t>(replay_.segments.size() - 1);
        replay_.turns.push_back(turn);
        replay_.segments.back().end = replay_.lanes.back().end = static_cast<TurnId>(replay_.turns.size());
        return replay_.lanes.back().end - 1;
    }

    void begin_segment(Turn before) {
        before.segment = static_cast<std::uint32_t>(replay_.segments.size());
        replay_.turns.push_back(before);
        const auto first = replay_.lanes.back().end = static_cast<TurnId>(replay_.turns.size());
        replay_.segments.push_back({static_cast<std::uint32_t>(replay_.lanes.size() - 1), first, first});
    }

    void add_gap(std::int64_t to_ns, std::optional<Gap> gap) {
        to_ns = std::max(to_ns, end_ns());
        if (gap) {
            replay_.gaps.push_back({static_cast<TurnId>(replay_.turns.size()),
                                    std::min(gap->in_calls_ns, to_ns - end_ns()), gap->longest_turn_ns});
        }
        begin_segment({.start_ns = to_ns, .end_ns = to_ns, .flags = Turn::gap});
    }

    /// Polls that lead up to a call count as its first part, and so do the sleeps between them. If those are under an
    /// eighth of the time since the first poll, the thread was overlapping the operation with work.
    Turn turn_from(const model::RecordedTurn& recorded) const {
        Turn turn{.start_ns = recorded.call_ns, .end_ns = recorded.end_ns, .turn_class = recorded.turn_class};
        turn.call = static_cast<std::uint16_t>(std::min<std::uint32_t>(recorded.call, UINT16_MAX));
        const bool has_polled = recorded.has(RecordedFlag::has_polls) && recorded.only_awaits;
        if (has_polled) {
            const double slept_ns =
                sleep_share_(recorded) * static_cast<double>(recorded.call_ns - recorded.begin_ns - recorded.polled_ns);
            turn.start_ns -=
                std::min(recorded.since_first_poll_ns, recorded.polled_ns + static_cast<std::int64_t>(slept_ns));
        }
        const bool is_overlapped = has_polled && 8 * (recorded.call_ns - turn.start_ns) < recorded.since_first_poll_ns;
        const std::pair<bool, Turn::Flag> flags[] = {{is_overlapped, Turn::overlapped},
                                                     {recorded.has(RecordedFlag::in_window), Turn::in_window},
                                                     {recorded.has(RecordedFlag::takes_any), Turn::takes_any},
                                                     {recorded.has(RecordedFlag::starts_mpi), Turn::starts_mpi},
                                                     {recorded.has(RecordedFlag::ends_mpi), Turn::ends_mpi},
                                                     {recorded.is_small, Turn::small},
                                                     {recorded.is_file, Turn::file},
                                                     {has_polled, Turn::polled}};
        for (const auto& [is_set, flag] : flags) turn.flags |= is_set ? flag : 0;
        return turn;
    }

    /// Adds the time from the last kept turn to the thread's end, with the call in which the thread was stuck, if any.
    void add_tail(const model::ThreadTurns& thread) {
        using Activity = model::Standstill::Activity;
        constexpr std::int64_t clock_error_ns = 100'000;
        const model::Standstill& last = thread.last;
        const bool stands = last.activity != Activity::moved_on && last.last_turn_ns + clock_error_ns >= end_ns();
        if (!replay_.turns.back().has(Turn::ends_mpi) && !last.lists.has_finalized) {
            const std::int64_t last_turn_ns = stands ? last.last_turn_ns : thread.end_ns;
            if (last_turn_ns > end_ns() + clock_error_ns) add_gap(last_turn_ns, Gap{0, Gap::unknown, last_longest_ns_});
        }
        Turn tail{.start_ns = thread.end_ns, .end_ns = thread.end_ns};
        if (stands && last.activity == Activity::in_call && !last.lists.pending.empty()) {
            tail.start_ns = last.since_ns;
            tail.flags = Turn::unfinished;
            tail.call = static_cast<std::uint16_t>(std::ranges::find(replay_.calls, last.call) - replay_.calls.begin());
            if (tail.call == replay_.calls.size()) replay_.calls.push_back(last.call);
        }
        add(tail);
    }

    Replay& replay_;
    const ReplayBuilder::SleepShare& sleep_share_;
    std::int64_t last_longest_ns_ = 0;
};

/// Moves a rank's lanes to the end of the whole, and gives the id of its first turn there.
TurnId append_rank(Replay part, Lane place, base::Numbering<std::string>& calls, Replay& whole) {
    const auto turns = static_cast<TurnId>(whole.turns.size());
    const auto lanes = static_cast<std::uint32_t>(whole.lanes.size());
    const auto segments = static_cast<std::uint32_t>(whole.segments.size());
    std::vector<std::uint16_t> call_numbers;
    call_numbers.reserve(part.calls.size());
    for (const std::string& call : part.calls)
        call_numbers.push_back(static_cast<std::uint16_t>(std::min<std::uint32_t>(calls.number(call), UINT16_MAX)));
    for (const Lane& lane : part.lanes)
        whole.lanes.push_back({place.rank, place.host, lane.first + turns, lane.end + turns, lane.stands_for_rank});
    for (const Segment& segment : part.segments)
        whole.segments.push_back({segment.lane + lanes, segment.first + turns, segment.end + turns});
    for (const Gap& gap : part.gaps) whole.gaps.push_back({gap.turn + turns, gap.in_calls_ns, gap.longest_turn_ns});
    for (Turn& turn : part.turns) {
        turn.segment += segments;
        turn.call = call_numbers[turn.call];
    }
    whole.turns.insert(whole.turns.end(), part.turns.begin(), part.turns.end());
    return turns;
}

}  // namespace

std::size_t most_turns_of_a_rank(const Profile& profile) {
    constexpr std::size_t most_turns = 4'000'000, two_windows = 300;
    return std::max(two_windows, most_turns / std::max<std::size_t>(1, profile.ranks.size()));
}

void ReplayBuilder::add_rank(std::size_t index, model::RankTurns recorded, const RankTimes& times,
                             const format::Contents& contents, const SleepShare& sleep_share) {
    RankPart& part = ranks_[index];
    part.replay.calls = std::move(recorded.calls);
    std::vector<std::size_t> firsts{0}, order(recorded.threads.size());
    for (const model::ThreadTurns& thread : recorded.threads) firsts.push_back(firsts.back() + thread.turns.size());
    part.replay.turns.reserve(firsts.back() + firsts.back() / 16 + 4);

    // MPI programs that run one after another in a rank share one lane.
    const auto stands_for_rank = [&](std::size_t place) {
        const format::ThreadId id = recorded.threads[place].thread;
        return times.is_rank_thread({.thread = id,
                                     .main_thread = contents.threads[id].number == 0,
                                     .principal = profile_.ranks[index].principal_threads[id]});
    };
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t place) {
        return std::tuple(!stands_for_rank(place), recorded.threads[place].begin_ns, place);
    });
    std::vector<TurnId> ids(firsts.back());
    LaneWriter writer(part.replay, sleep_share);
    for (const std::size_t place : order) {
        const model::ThreadTurns& thread = recorded.threads[place];
        if (thread.turns.empty()) continue;
        if (part.replay.lanes.empty() || !stands_for_rank(place))
            writer.begin_lane(std::min(thread.begin_ns, thread.turns.front().begin_ns), stands_for_rank(place));
        writer.add_thread(thread, std::span(ids).subspan(firsts[place], thread.turns.size()));
    }
    part.operations = std::move(recorded.operations);
    for (model::Operation& operation : part.operations) {
        for (TurnId* turn : {&operation.posted_in, &operation.ended_in})
            *turn = *turn != no_turn ? ids[*turn] : no_turn;
    }
}

Replay ReplayBuilder::finish(std::span<const std::vector<SkippedSamples>> samples_by_rank) && {
    Replay replay;
    replay.chosen = {profile_.selection.from_ns, profile_.selection.to_ns};
    std::vector<model::Operation> operations;
    std::size_t turn_count = 0, operation_count = 0;
    for (const RankPart& part : ranks_)
        turn_count += part.replay.turns.size(), operation_count += part.operations.size();
    replay.turns.reserve(turn_count);
    operations.reserve(operation_count);

    base::Numbering<std::string> calls;
    base::Numbering<std::string_view> hosts;
    for (std::uint32_t index = 0; index < ranks_.size(); ++index) {
        RankPart part = std::move(ranks_[index]);
        const Lane place{index, hosts.number(profile_.ranks[index].host)};
        const TurnId first = append_rank(std::move(part.replay), place, calls, replay);
        for (model::Operation operation : part.operations) {
            for (TurnId* turn : {&operation.posted_in, &operation.ended_in}) *turn += *turn != no_turn ? first : 0;
            operations.push_back(operation);
        }
    }
    replay.calls = calls.keys();
    match_operations(profile_, std::move(operations), replay);
    order_turns(replay);
    weigh_turns(replay, samples_by_rank);
    return replay;
}

}  // namespace mpisample::analysis
