#pragma once

// A rank's kept MPI calls as the replay needs them: decoded, and on the run's clock. format/mpi_events.hpp defines
// turn, stretch and gap.

#include <cstdint>
#include <string>
#include <vector>

#include "format/mpi_events.hpp"
#include "format/standstills.hpp"

namespace mpisample::model {

/// One side of a message or a signal, or one member's part in a collective.
struct Operation {
    enum class Role : std::uint8_t {
        send,
        receive,
        signal,
        await_post,
        await_complete,
        collective,
        await_neighbor,
        access
    };
    static constexpr std::uint32_t no_turn = UINT32_MAX;

    std::uint64_t key = 0;  ///< Equal for matching operations of all ranks. 0 if its partners cannot be known.
    std::uint32_t posted_in = no_turn, ended_in = no_turn;  ///< Each is no_turn if that turn was skipped.
    std::int32_t peer = format::mpi::no_peer;               ///< For a collective, its root.
    std::uint32_t members = 0;
    Role role = Role::send;
    format::mpi::Dependence dependence = format::mpi::Dependence::on_some;
    bool among_neighbors = false;
    bool is_large = false;  ///< It is above any MPI's eager limit, so the send has to wait for the receive.
};

struct RecordedTurn {
    std::int64_t begin_ns = 0, call_ns = 0, end_ns = 0;
    std::int64_t polled_ns = 0, since_first_poll_ns = 0;
    std::int64_t skipped_ns = 0, longest_skipped_ns = 0;  ///< Of the gap before it.
    std::uint32_t turn_class = 0;
    std::uint32_t call = 0;  ///< In RankTurns::calls.
    std::uint8_t flags = 0;  ///< Those of format::mpi::Turn.
    bool is_small = true;    ///< It moves so little that latency decides its time.
    bool is_file = false;
    bool only_awaits = true;  ///< It posts nothing that another rank could wait for, such as a send.

    bool has(format::mpi::Turn::Flag flag) const { return (flags & flag) != 0; }
};

/// format::Standstill with names and times.
struct Standstill {
    using Activity = format::Standstill::Activity;

    format::ThreadId thread = 0;
    Activity activity = Activity::moved_on;
    std::int64_t last_turn_ns = 0, since_ns = 0;
    std::string call;
    format::Standstill lists;  ///< The raw record, for its pending operations and counters.
};

struct ThreadTurns {
    format::ThreadId thread = 0;
    std::int64_t begin_ns = 0, end_ns = 0;  ///< The thread's life.
    std::vector<RecordedTurn> turns;
    Standstill last;  ///< The thread's last standstill, if it has any.
};

struct RankTurns {
    std::vector<std::string> calls;
    std::vector<ThreadTurns> threads;
    std::vector<Operation> operations;  ///< Their turn indices run through all of `threads`, one after another.
};

}  // namespace mpisample::model
