#pragma once

// The vocabulary of functions.txt.

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "format/mpi_events.hpp"
#include "format/partners.hpp"

namespace mpisample::agent_mpi {

using format::mpi::Collective;

/// Which handler reads a function's arguments: see handlers.hpp.
enum class Role : std::uint8_t {
    none,
    transfer,
    probe,
    receive_probed,
    start,
    complete,
    free_request,
    post_other,  ///< Gives a request that names no partner.
    collective,
    neighbors,
    put,
    get,
    create_window,
    free_window,
    duplicate,
    derive,
    assemble,
    free_communicator,
    initialize,
    finalize,
    ask_state,
    open_session,
    close_session,
    free_type,
    control,
};

enum class Arg : std::uint8_t {
    _,
    text,    ///< Fortran adds its length behind the other arguments.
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
    dest,
    source,
    root,
    tag,
    recv_tag,
    comm,
    window,
    message,
    request,     ///< One, or an array of `count`.
    persistent,  ///< A request that waits for MPI_Start.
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

    /// With the error code, and the length of each text.
    constexpr std::size_t size_in_fortran() const { return size_ + 1U + texts_; }

    constexpr bool has(Arg argument) const { return places_[static_cast<std::size_t>(argument)] != 0; }
    constexpr std::size_t position(Arg argument) const { return places_[static_cast<std::size_t>(argument)] - 1U; }

private:
    /// Where a function has one argument for both directions, both names find it.
    constexpr void share(Arg receiving, Arg general) {
        if (!has(receiving)) places_[static_cast<std::size_t>(receiving)] = places_[static_cast<std::size_t>(general)];
    }

    std::uint8_t size_ = 0, texts_ = 0;
    std::uint8_t places_[static_cast<std::size_t>(Arg::level) + 1] = {};  ///< Counted from 1; 0 is absent.
};

struct Function {
    char name[40];
    std::uint16_t family;  ///< The same for a function and its large-count form.
    bool large_counts;
    Role role;
    Collective collective;
    Signature signature;
    std::uint8_t waiting_call = format::partners::call_number(name);
};

}  // namespace mpisample::agent_mpi
