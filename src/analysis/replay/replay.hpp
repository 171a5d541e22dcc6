#pragma once

// The replay: the recorded MPI calls of all ranks, matched with each other, so that each call knows whom it waited for.
// Waiting, blame, the critical path and predictions are all computed from it. docs/waiting.md describes the method.
//
// A *lane* is one thread's life as an unbroken sequence of turns. A *turn* is a *stretch* of work and then one MPI
// call. The call *waits* until the last partner that it needs has arrived, that is, has entered its own call. The rest
// of the call is *transfer*:
//
//     previous end      start         start + wait      end
//          |-- stretch --|---- wait ----|--- transfer ---|
//
// A *need* is one dependency of a call on a partner. It holds the partner's arrival relative to the start of the call,
// so no user of the replay has to compare the clocks of two hosts.
//
// A default run keeps only some turns, so the replay is a weighted sample:
//
// - A *gap* is the time of turns that were skipped. It appears in the lane as one Turn without a call.
// - A *segment* is a series of kept turns between two gaps.
// - An *ordinary* turn is no longer than the turns that were skipped near it, so it could have been one of them. Longer
//   turns are always kept, and stand only for themselves.
// - A *typical* turn is an ordinary one that is used as a sample of the skipped turns. It gets a weight above 1.
// - A *window*, here, is a segment that has typical turns.
// - A call is *judged* if enough of its partners were kept to know how long it waited.
// - The *chosen* time is that between --from and --to.

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/profile.hpp"

namespace mpisample::analysis {

using TurnId = std::uint32_t;
constexpr TurnId no_turn = UINT32_MAX;

struct Turn {
    enum Flag : std::uint16_t {
        gap = 1,  ///< Not a real turn: its stretch is the time of a Gap, and it has no call.
        in_window = 2,
        ordinary = 4,     ///< No longer than the turns that were skipped nearby.
        unmatched = 8,    ///< A partner's call was not kept, so it may have waited longer than `wait_ns`.
        takes_any = 16,   ///< Any of several partners would have done.
        starts_mpi = 32,  ///< MPI_Init. It synchronises the ranks, but that is not counted as waiting.
        ends_mpi = 64,
        small = 128,  ///< It moves so little data that latency decides its transfer time.
        file = 256,
        polled = 512,
        unfinished = 1024,  ///< It was still waiting when the recording ended.

        /// It waited for a partner that had posted the operation, and then stayed outside MPI.
        late_progress = 2048,

        typical = 4096,  ///< It stands for turns that were skipped.
        collective = 8192,
        overlapped = 16384,  ///< It is a poll, and its thread worked between the polls, so it has no needs.
    };

    std::int64_t start_ns = 0, end_ns = 0;
    std::int64_t wait_ns = 0;
    TurnId cause = no_turn;  ///< The partner's turn whose arrival ended the wait.
    std::uint32_t first_need = 0;
    std::uint32_t turn_class = 0;
    std::uint32_t segment = 0;

    /// How many turns it counts for: the part of it in the chosen time, plus the skipped turns that it stands for.
    float weight = 0;

    std::uint16_t call = 0;  ///< In Replay::calls.
    std::uint16_t flags = 0;

    bool has(unsigned wanted) const { return (flags & wanted) != 0; }
    std::int64_t call_ns() const { return end_ns - start_ns; }
    std::int64_t transfer_ns() const { return call_ns() - wait_ns; }

    bool uses_network() const { return !has(file | starts_mpi | ends_mpi); }

    /// No network takes a millisecond for a few bytes, so something else has held up a call that long.
    bool is_bound_by_latency() const { return has(small) && uses_network() && transfer_ns() < 1'000'000; }

    /// Whether its wait is known well enough. A missing partner cannot add much to one that fills half of the call.
    bool has_known_wait() const { return !has(unmatched) || (wait_ns > 0 && 2 * wait_ns >= call_ns()); }
};

struct Need {
    enum class Kind : std::uint8_t {
        partner,
        observed,  ///< Whether MPI needs this partner is up to the library. The times suggest it did.
        meeting,   ///< All members of a collective. `source` indexes Replay::meetings, not the turns.
        progress,  ///< The partner's return to MPI, without which the operation made no progress.
        none,      ///< It was dropped, since it closed a cycle.
    };

    std::uint32_t source = 0;
    float arrival_ns = 0;  ///< From the start of the call. Negative for a partner that was early.
    Kind kind = Kind::partner;
};

/// A collective that acted as a barrier: no member left it before all had arrived. Each member then has one need on the
/// meeting, instead of one on every other member.
struct Meeting {
    struct Member {
        TurnId turn = 0;
        float early_ns = 0;  ///< How long before the last member it arrived.
    };
    std::uint32_t first_member = 0, member_count = 0;  ///< In Replay::members, by turn.
    TurnId last = 0;
};

/// Turns of one lane that follow each other without a gap. The one before the first is a gap, or the lane's start.
struct Segment {
    std::uint32_t lane = 0;
    TurnId first = 0, end = 0;

    // The remaining fields are set only for a window.
    model::TimeSpan territory{0, 0};  ///< The part of the lane's time to which it is the nearest window.
    double typical_ns = 0, typical_call_ns = 0, typical_wait_ns = 0;
    double represented_ns = 0;  ///< The chosen time that it stands for.

    bool is_window() const { return typical_ns > 0; }
};

struct Gap {
    static constexpr std::int64_t unknown = -1;

    TurnId turn = 0;

    /// The time that the skipped turns spent in MPI calls. `unknown` for a last gap that no kept turn follows.
    std::int64_t in_calls_ns = 0;

    std::int64_t longest_turn_ns = 0;
};

/// The part of a gap that one window stands for. An ordinary turn that is not typical is treated as skipped, and has a
/// portion too.
struct Portion {
    TurnId turn = 0;
    std::uint32_t window = 0;              ///< In Replay::segments.
    float length_ns = 0, in_calls_ns = 0;  ///< Only the part within the chosen time.
};

struct Lane {
    std::uint32_t rank = 0;  ///< In Profile::ranks.
    std::uint32_t host = 0;
    TurnId first = 0, end = 0;     ///< The first turn only marks its start.
    bool stands_for_rank = false;  ///< Its thread stands for the rank. Only such lanes' waiting is reported.
};

struct Replay {
    std::vector<Lane> lanes;  ///< By rank.
    std::vector<Segment> segments;
    std::vector<Turn> turns;
    std::vector<Gap> gaps;          ///< Without the pauses of the recording, for which no window stands.
    std::vector<Portion> portions;  ///< By turn.
    std::vector<Need> needs;
    std::vector<Meeting> meetings;
    std::vector<Meeting::Member> members;
    std::vector<TurnId> order;  ///< A topological order: each turn comes after all that its end depends on.
    std::vector<std::string> calls;
    model::TimeSpan chosen;  ///< --from and --to.

    std::uint32_t lane_number(TurnId turn) const { return segments[turns[turn].segment].lane; }
    const Lane& lane_of(TurnId turn) const { return lanes[lane_number(turn)]; }

    /// When a turn's stretch begins. Not for the first turn of a lane.
    std::int64_t begin_ns(TurnId turn) const { return turns[turn - 1].end_ns; }
    std::int64_t stretch_ns(TurnId turn) const { return turns[turn].start_ns - begin_ns(turn); }

    /// Of a meeting, that is its last member's.
    TurnId awaited_turn(const Need& need) const {
        return need.kind == Need::Kind::meeting ? meetings[need.source].last : need.source;
    }

    std::span<const Need> needs_of(TurnId turn) const {
        const std::size_t end = turn + 1 < turns.size() ? turns[turn + 1].first_need : needs.size();
        return {needs.data() + turns[turn].first_need, needs.data() + end};
    }

    std::span<const Meeting::Member> members_of(const Meeting& meeting) const {
        return std::span(members).subspan(meeting.first_member, meeting.member_count);
    }

    /// The part of this time that is chosen, from 0 to 1.
    double chosen_share(std::int64_t from_ns, std::int64_t to_ns) const {
        if (from_ns >= chosen.from_ns && to_ns < chosen.to_ns) return 1;
        const std::int64_t inside = std::min(to_ns, chosen.to_ns) - std::max(from_ns, chosen.from_ns);
        return inside <= 0 ? 0 : static_cast<double>(inside) / static_cast<double>(to_ns - from_ns);
    }

    std::span<const Portion> portions_of(TurnId turn) const {
        return {std::ranges::lower_bound(portions, turn, {}, &Portion::turn),
                std::ranges::upper_bound(portions, turn, {}, &Portion::turn)};
    }

    double waiting_in(const Portion& portion) const {
        return portion.in_calls_ns * segments[portion.window].typical_wait_ns /
               segments[portion.window].typical_call_ns;
    }

    /// The waiting that a turn stands for, as the reports count it.
    double counted_wait_ns(TurnId id) const {
        const Turn& turn = turns[id];
        return turn.has(Turn::starts_mpi) || !lane_of(id).stands_for_rank
                   ? 0
                   : turn.weight * static_cast<double>(turn.wait_ns);
    }

    /// The time at which to show an event of a turn, whose real time is `own`. A typical turn that stands for others is
    /// spread over its window's whole territory.
    model::TimeSpan extent(TurnId id, model::TimeSpan own) const {
        return turns[id].has(Turn::typical) && turns[id].weight >= 2 ? segments[turns[id].segment].territory : own;
    }
};

}  // namespace mpisample::analysis
