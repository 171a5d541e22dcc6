#pragma once

// What an MPI call did, as stored in the payload of its timeline entry. docs/trace-format.md gives the bytes. The
// encoders are inline and do not allocate, because the agent uses them.
//
// These terms are used from the agent to the reports (see also docs/waiting.md):
//
// - A *turn* is one step of a thread: a *stretch* of work, and then one MPI call that may depend on other ranks. Local
//   MPI calls, and polls that find nothing, are part of the stretch. A thread's time is a sequence of turns.
// - A default run writes only some turns to the file. Those are *kept*, and the others are *skipped*.
// - A *window* is a series of consecutive turns that are all kept, at a moment that all ranks choose alike.
// - A *gap* is a series of skipped turns between two kept ones.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/varint.hpp"

namespace mpisample::format::mpi {

/// The same on all members of a communicator, and never reused.
using CommunicatorId = std::uint64_t;
constexpr CommunicatorId world = 1;

/// A peer or a root is a rank of MPI_COMM_WORLD, or one of these.
constexpr std::int32_t any_peer = -1;
constexpr std::int32_t no_peer = -2;
constexpr std::int32_t foreign_peer = -3;  ///< A process of another job, as after MPI_Comm_spawn.
constexpr std::int32_t any_tag = -1;

/// Sample files hold the numbers of these enumerations: add to the end only.
enum class Kind : std::uint8_t {
    members = 0,  ///< Not an Event but a MemberRun.
    send = 1,
    receive = 2,  ///< The message has arrived. If it is nonblocking, a receive_posted came before.
    receive_posted = 3,
    probe = 4,  ///< A probe has found this message.
    collective = 5,
    put = 6,
    get = 7,
    completed = 8,  ///< The end of any request other than a receive. It repeats what was posted.
    cancelled = 9,
    unrecorded_sends = 10,  ///< `bytes` holds the number of messages that were sent while tracing was off.
    unrecorded_receives = 11,
    lost_count = 12,  ///< Some messages from `serial` on were not counted, so none of them can be matched.
    turn = 13,        ///< Not an Event but a Turn.
    sync = 14,        ///< A collective that moves no data between ranks, such as MPI_Win_fence or one on a file.
    signal = 15,      ///< MPI_Win_post or MPI_Win_complete notifies this peer. The tag says which of the two.
    await = 16,       ///< The call needs this peer's signal, or with flag::neighbors its part in a collective.
    access = 17,      ///< The call locks, flushes or unlocks this peer's window.

    // For the following kinds, `bytes` holds a count: how many such operations the skipped calls have made since the
    // previous event of that kind.
    skipped_sends = 18,  ///< The tag is the site_key() of one of the most recent of these sends.
    skipped_receives = 19,
    skipped_posts = 20,    ///< Postings of receives, blocking or not.
    skipped_cancels = 21,  ///< Cancelled receives.
};

enum class Collective : std::uint8_t {
    none = 0,
    barrier = 1,
    bcast = 2,
    gather = 3,
    gatherv = 4,
    scatter = 5,
    scatterv = 6,
    allgather = 7,
    allgatherv = 8,
    alltoall = 9,
    alltoallv = 10,
    alltoallw = 11,
    allreduce = 12,
    reduce = 13,
    reduce_scatter = 14,
    reduce_scatter_block = 15,
    scan = 16,
    exscan = 17,
    other = 18,  ///< The operation of every Kind::sync.
};

/// Which members of a collective must have entered it before which others can leave.
enum class Dependence : std::uint8_t {
    all_on_all,
    all_on_root,
    root_on_all,
    on_some,  ///< It depends on the MPI library's algorithm.
};

constexpr Dependence dependence_of(Collective collective) {
    switch (collective) {
        case Collective::bcast:
        case Collective::scatter:
        case Collective::scatterv: return Dependence::all_on_root;
        case Collective::gather:
        case Collective::gatherv:
        case Collective::reduce: return Dependence::root_on_all;
        case Collective::scan:
        case Collective::exscan:
        case Collective::other: return Dependence::on_some;
        default: return Dependence::all_on_all;
    }
}

/// The skipped messages of a peer are reported only once there are this many. So a gap with a few messages for each of
/// many peers takes no space in the file.
constexpr std::uint64_t fewest_skipped_told = 32;

/// The tags of Kind::signal and Kind::await.
constexpr std::int32_t post_signal = 0, complete_signal = 1;

namespace flag {
constexpr std::uint8_t nonblocking = 1;  ///< `serial` ties the posting to the completion.
constexpr std::uint8_t inexact = 2;      ///< `bytes` is the size of the buffer: the MPI did not say what arrived.
constexpr std::uint8_t partitioned = 4;  ///< Matches only other partitioned messages.
constexpr std::uint8_t neighbors = 8;    ///< A collective among the neighbours in a topology.
constexpr std::uint8_t ambiguous = 16;   ///< The communicator's creation was not seen, so others may share its id.
constexpr std::uint8_t finished = 32;    ///< Completed within its posting call: decode() adds the Kind::completed.
constexpr std::uint8_t numbered = 64;    ///< Set only in the encoded form: Event::number follows the serial.
constexpr std::uint8_t wildcard = 128;   ///< The message was received from any source.
}  // namespace flag

struct Event {
    Kind kind = Kind::send;
    std::uint8_t flags = 0;
    Collective collective = Collective::none;
    std::int32_t peer = no_peer;  ///< For a collective, its root.
    std::int32_t tag = 0;
    CommunicatorId communicator = 0;
    std::uint64_t serial = 0;          ///< Counts up within a process, in the order in which operations were posted.
    std::uint64_t bytes = 0;           ///< For a collective, those that this rank contributes.
    std::uint64_t bytes_received = 0;  ///< For a collective only.
    std::uint32_t members = 0;         ///< For a collective only: the number of its members.

    /// The sequence number of this operation among those with the same CounterKey, from 1, or 0 if it is not known. A
    /// send and its receive, or all parts of a collective, have the same number, so they can be matched without the
    /// calls before them. A persistent collective numbers its own starts, and has the sequence number of its creation
    /// as its tag.
    std::uint64_t number = 0;

    bool has(std::uint8_t wanted) const { return (flags & wanted) != 0; }
    bool posts_receive() const {
        return kind == Kind::receive_posted || (kind == Kind::receive && !has(flag::nonblocking));
    }
    bool cancels_receive() const { return kind == Kind::cancelled && has(flag::inexact); }
    friend bool operator==(const Event&, const Event&) = default;
};

/// Identifies one of a process's counters, from which operations take their Event::number.
struct CounterKey {
    enum class Sort : std::uint8_t {
        sends,
        receives,
        signals,
        awaits,
        collectives,     ///< `peer` is the number of members.
        open_wildcards,  ///< Wildcard receives that are posted and not yet matched. This count can fall.
    };

    CommunicatorId communicator = 0;
    std::int32_t peer = 0;
    std::uint16_t tag_class = 0;
    Sort sort = Sort::sends;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 of a defaulted comparison for a pointer.
    friend auto operator<=>(const CounterKey&, const CounterKey&) = default;
};

/// Some programs take a new tag for each step, so tags share a bounded number of counters.
constexpr std::uint16_t tag_class(const Event& event) {
    constexpr std::uint32_t classes = 1021;
    return static_cast<std::uint16_t>(static_cast<std::uint32_t>(event.tag) % classes +
                                      ((event.flags & flag::partitioned) != 0 ? classes : 0));
}

/// Describes a kept turn, and the gap before it if there is one. Times are ticks.
struct Turn {
    enum Flag : std::uint8_t {
        /// It lies in a window. It was thus kept whatever its length, and is a fair sample of the skipped turns.
        in_window = 1,

        follows_gap = 2,  ///< The turn before it was not kept.
        has_polls = 4,
        follows_pause = 8,  ///< The recording was paused during that gap, so nothing is known of it.
        takes_any = 16,     ///< The call returns when any one of several requests completes, as MPI_Waitany does.
        starts_mpi = 32,
        ends_mpi = 64,
    };

    std::uint8_t flags = 0;
    std::uint64_t ordinal = 0;  ///< Counts the thread's kept turns from 1, which shows where a file lacks some.

    // Only with follows_gap. Otherwise the stretch began when the previous kept turn ended.
    std::uint64_t stretch = 0;
    std::uint64_t skipped = 0;  ///< The time that the gap's turns spent in calls and polls.
    std::uint64_t longest_skipped = 0;

    // Only with has_polls: the time spent polling, and the time from the first poll to the start of the call.
    std::uint64_t polled = 0;
    std::uint64_t since_first_poll = 0;

    bool has(Flag flag) const { return (flags & flag) != 0; }
};

/// The next `count` members of a communicator are the world ranks `first`, `first + stride` and so on. A rank lists
/// all members within the first traced call that uses the communicator.
struct MemberRun {
    CommunicatorId communicator = 0;
    bool remote = false;  ///< They belong to the other side of an intercommunicator.
    std::int32_t first = 0;
    std::int32_t stride = 0;
    std::uint32_t count = 0;

    friend bool operator==(const MemberRun&, const MemberRun&) = default;
};

constexpr std::size_t max_encoded_size = 72;

namespace detail {

inline std::uint8_t* put_signed(std::uint8_t* out, std::int32_t value) {
    return base::put_varint(out, base::zigzag(value));
}

/// Each item begins with its kind and the size of the rest, so that a reader can skip what it does not know.
inline std::size_t close_item(std::uint8_t* start, Kind kind, const std::uint8_t* end) {
    start[0] = static_cast<std::uint8_t>(kind);
    start[1] = static_cast<std::uint8_t>(end - start - 2);
    return static_cast<std::size_t>(end - start);
}

}  // namespace detail

/// Each writes at most max_encoded_size bytes, and gives their number.
inline std::size_t encode(const Event& event, std::uint8_t* out) {
    std::uint8_t* end = base::put_varint(out + 2, event.flags | (event.number != 0 ? flag::numbered : 0U));
    end = base::put_varint(end, event.communicator);
    end = detail::put_signed(end, event.peer);
    end = detail::put_signed(end, event.tag);
    end = base::put_varint(end, event.serial);
    if (event.number != 0) end = base::put_varint(end, event.number);
    end = base::put_varint(end, event.bytes);
    if (event.collective != Collective::none) {
        end = base::put_varint(end, static_cast<std::uint8_t>(event.collective));
        end = base::put_varint(end, event.bytes_received);
        end = base::put_varint(end, event.members);
    }
    return detail::close_item(out, event.kind, end);
}

inline std::size_t encode(const MemberRun& run, std::uint8_t* out) {
    std::uint8_t* end = base::put_varint(out + 2, run.communicator);
    end = base::put_varint(end, run.remote ? 1 : 0);
    end = detail::put_signed(end, run.first);
    end = detail::put_signed(end, run.stride);
    end = base::put_varint(end, run.count);
    return detail::close_item(out, Kind::members, end);
}

inline std::size_t encode(const Turn& turn, std::uint8_t* out) {
    out[2] = turn.flags;
    std::uint8_t* end = base::put_varint(out + 3, turn.ordinal);
    if (turn.has(Turn::follows_gap)) {
        for (const std::uint64_t ticks : {turn.stretch, turn.skipped, turn.longest_skipped})
            end = base::put_varint(end, ticks);
    }
    if (turn.has(Turn::has_polls)) end = base::put_varint(base::put_varint(end, turn.polled), turn.since_first_poll);
    return detail::close_item(out, Kind::turn, end);
}

struct Payload {
    Turn turn;  ///< Its ordinal is 0 if the call does not end a turn.
    std::vector<MemberRun> members;
    std::vector<Event> events;
};

/// Replaces the contents of `payload`. False if the bytes are damaged; what came before the damage is kept.
bool decode(std::span<const std::uint8_t> bytes, Payload& payload);

/// "MPI_COMM_WORLD", or "comm 3f2a9c01" from the id.
std::string communicator_name(CommunicatorId id);

/// One line for people, such as "send 800 bytes to rank 1, tag 7, MPI_COMM_WORLD". Empty if there is nothing to say.
std::string describe(std::span<const std::uint8_t> payload);

}  // namespace mpisample::format::mpi
