#pragma once

#include <atomic>

#include "agent/mpi/abi.hpp"
#include "agent/mpi/counters.hpp"
#include "agent/mpi/members.hpp"

namespace mpisample::agent_mpi {

struct Communicator {
    format::mpi::CommunicatorId id = 0;
    bool ambiguous = false;
    int rank = 0;
    Members local;
    Members remote;                           ///< Empty unless it is an intercommunicator.
    std::atomic<bool> announced = false;      ///< Its members are in the trace.
    std::atomic<std::uint64_t> children = 0;  ///< How many communicators were derived from it.
    Members sources;                          ///< Its neighbours in a topology.
    Counter collectives;                      ///< MPI lets only one thread at a time begin one.
    PeerCounters counters;
    unsigned users = 1;  ///< Its handle, and the requests, windows and files that outlive that.

    bool is_inter() const { return remote.size() > 0; }

    /// Those whom a rank argument names.
    const Members& peers() const { return is_inter() ? remote : local; }

    format::mpi::Event event(format::mpi::Kind kind) const {
        return {.kind = kind, .flags = ambiguous ? format::mpi::flag::ambiguous : std::uint8_t{0}, .communicator = id};
    }

    /// Adds to the counter of a message or a signal, and gives its count. 0 if it has no counter.
    std::uint64_t count(const format::mpi::Event& event, int amount);

    /// Counts a message or a signal that is being posted. A receive with a wildcard is numbered when it arrives.
    void number(format::mpi::Event& event);

    /// These three need the TableLock.
    Counter* counter_of(const format::mpi::Event& event);
    void retain() { ++users; }
    void release();
};

inline bool has_wildcard(const format::mpi::Event& event) {
    return event.peer == format::mpi::any_peer || event.tag == format::mpi::any_tag;
}

/// For a handle that MPI has just accepted. Null if nothing can be learnt about it.
Communicator* find_communicator(const Abi& abi, Handle handle);

/// For any handle: it asks MPI nothing. Null for one that has not been met.
Communicator* known_communicator(const Abi& abi, Handle handle);

Communicator* find_window(Handle window);

}  // namespace mpisample::agent_mpi
