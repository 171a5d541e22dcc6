#pragma once

// The types that describe an MPI function. The roles and argument names in functions.txt are the enumerators here.

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "format/mpi_events.hpp"

namespace mpisample::agent::mpi {

using format::mpi::Collective;

/// Which handler reads a function's arguments: see handlers.hpp.
enum class Role : std::uint8_t {
    none,
    free_request,
    free_communicator,
    ask_state,
    open_session,
    close_session,
    free_type,
    control,

    // The order matters: calls with the roles from here on may wait for other ranks. See may_end_turn().
    transfer,
    probe,
    receive_probed,
    start,
    complete,
    test_some,  ///< MPI_Testsome, the only polling call without a flag argument.
    collective,
    neighbors,
    sync,  ///< A collective on a file or a window.
    put,
    get,
    access,  ///< Locks, flushes or unlocks a window.
    expose,
    start_epoch,
    complete_epoch,
    await_epoch,
    create_window,
    free_window,
    open_file,
    close_file,
    duplicate,
    derive,
    assemble,
    initialize,
    finalize,
};

constexpr bool may_end_turn(Role role) {
    return role >= Role::transfer;
}

enum class Arg : std::uint8_t {
    _,
    text,    ///< A string. Fortran passes its length as a hidden argument, after all the others.
    large,   ///< Only the large-count form has it.
    buffer,  ///< The one that may be MPI_IN_PLACE.
    count,
    counts,
    type,
    types,
    recv_count,
    recv_counts,
    recv_type,
    recv_types,
    partitions,
    operation,  ///< Of a reduction.
    dest,
    source,
    root,
    tag,
    recv_tag,
    comm,
    group,
    window,
    file,
    message,
    request,     ///< One, or an array of `count`.
    persistent,  ///< An inactive request, to be started by MPI_Start.
    status,      ///< One, or an array.
    flag,
    index,  ///< One, or an array of `done`.
    done,
    result,  ///< Points to the handle that is created or freed.
    level,
};

/// Where each argument stands in a prototype.
class Signature {
public:
    constexpr Signature(std::initializer_list<Arg> arguments) {
        for (const Arg argument : arguments) {
            places_[static_cast<std::size_t>(argument)] = ++size_;
            if (argument == Arg::text) ++texts_;
        }
        share(Arg::recv_count, Arg::count);
        share(Arg::recv_type, Arg::type);
        share(Arg::recv_tag, Arg::tag);
    }

    constexpr std::size_t size() const { return size_; }

    /// Fortran adds the error code, and a hidden length for each string.
    constexpr std::size_t size_in_fortran() const { return size_ + 1U + texts_; }

    constexpr bool has(Arg argument) const { return places_[static_cast<std::size_t>(argument)] != 0; }
    constexpr std::size_t position(Arg argument) const { return places_[static_cast<std::size_t>(argument)] - 1U; }

private:
    /// Where a function has one argument for both sending and receiving, makes the receiving name find it too.
    constexpr void share(Arg receiving, Arg general) {
        if (!has(receiving)) places_[static_cast<std::size_t>(receiving)] = places_[static_cast<std::size_t>(general)];
    }

    std::uint8_t size_ = 0, texts_ = 0;
    std::uint8_t places_[static_cast<std::size_t>(Arg::level) + 1] = {};  ///< Position + 1, or 0 if absent.
};

struct Function {
    char name[40];
    std::uint16_t family;  ///< The same for a function and its large-count form.
    bool large_counts;
    Role role;
    Collective collective;
    Signature signature;

    /// Whether it is a polling call, which returns at once if nothing has completed or arrived.
    constexpr bool polls() const { return signature.has(Arg::flag) || role == Role::test_some; }
};

}  // namespace mpisample::agent::mpi
