#pragma once

// What a traced MPI call did: the payload of its timeline entry. docs/trace-format.md gives the bytes.
// The encoders are inline and do not allocate, because the agent uses them.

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
    unrecorded_sends = 10,  ///< `bytes` is the number of messages that passed while tracing was off.
    unrecorded_receives = 11,
    lost_count = 12,  ///< Not all messages from `serial` on were counted, so they cannot be matched.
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
};

namespace flag {
constexpr std::uint8_t nonblocking = 1;  ///< `serial` ties the posting to the completion.
constexpr std::uint8_t inexact = 2;      ///< `bytes` is the size of the buffer: the MPI did not say what arrived.
constexpr std::uint8_t partitioned = 4;  ///< Matches only other partitioned messages.
constexpr std::uint8_t neighbors = 8;    ///< A collective among the neighbours in a topology.
constexpr std::uint8_t ambiguous = 16;   ///< The communicator's creation was not seen, so others may share its id.
constexpr std::uint8_t finished = 32;    ///< Completed within its posting call: decode() adds the Kind::completed.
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

    bool has(std::uint8_t wanted) const { return (flags & wanted) != 0; }
    friend bool operator==(const Event&, const Event&) = default;
};

/// The next `count` members of a communicator are the world ranks `first`, `first + stride` and so on. A rank lists
/// all members within the first recorded call that uses the communicator.
struct MemberRun {
    CommunicatorId communicator = 0;
    bool remote = false;  ///< They belong to the other side of an intercommunicator.
    std::int32_t first = 0;
    std::int32_t stride = 0;
    std::uint32_t count = 0;

    friend bool operator==(const MemberRun&, const MemberRun&) = default;
};

constexpr std::size_t max_encoded_size = 64;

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

/// Both write at most max_encoded_size bytes, and give their number.
inline std::size_t encode(const Event& event, std::uint8_t* out) {
    std::uint8_t* end = base::put_varint(out + 2, event.flags);
    end = base::put_varint(end, event.communicator);
    end = detail::put_signed(end, event.peer);
    end = detail::put_signed(end, event.tag);
    end = base::put_varint(end, event.serial);
    end = base::put_varint(end, event.bytes);
    if (event.collective != Collective::none) {
        end = base::put_varint(end, static_cast<std::uint8_t>(event.collective));
        end = base::put_varint(end, event.bytes_received);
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

struct Payload {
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
