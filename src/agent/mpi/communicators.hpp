#pragma once

#include <atomic>

#include "agent/mpi/abi.hpp"
#include "agent/mpi/counters.hpp"
#include "agent/mpi/members.hpp"

namespace mpisample::agent::mpi {

struct Communicator {
    format::mpi::CommunicatorId id = 0;
    bool ambiguous = false;
    int rank = 0;
    Members local;
    Members remote;                           ///< Empty unless it is an intercommunicator.
    std::atomic<bool> announced = false;      ///< Its members have been written to the trace.
    std::atomic<std::uint64_t> children = 0;  ///< How many communicators were derived from it.
    Members sources;                          ///< In a topology, the neighbours from which this rank receives.
    Counter collectives;  ///< Needs no lock: MPI lets only one thread at a time start a collective on it.
    PeerCounters counters;
    unsigned users = 1;  ///< A reference count: the handle, and each request, window or file that uses it.

    bool is_inter() const { return remote.size() > 0; }

    /// The group that a rank argument refers to.
    const Members& peers() const { return is_inter() ? remote : local; }

    format::mpi::Event event(format::mpi::Kind kind) const {
        return {.kind = kind, .flags = ambiguous ? format::mpi::flag::ambiguous : std::uint8_t{0}, .communicator = id};
    }

    /// Adds `amount` to the counter of a message or of a one-sided signal. Returns the new count, or 0 without a
    /// counter.
    std::uint64_t count(const format::mpi::Event& event, int amount);

    /// Gives a message or signal that is being posted its sequence number. A wildcard receive gets 0 for now, and is
    /// numbered when its message arrives.
    void number(format::mpi::Event& event);

    /// These three need the TableLock.
    Counter* counter_of(const format::mpi::Event& event);
    void retain() { ++users; }
    void release();
};

inline bool has_wildcard(const format::mpi::Event& event) {
    return event.peer == format::mpi::any_peer || event.tag == format::mpi::any_tag;
}

/// Returns the record of a handle, and creates it if need be. That queries MPI, so MPI must just have accepted the
/// handle. Null if nothing can be learnt about it.
Communicator* find_communicator(const Abi& abi, Handle handle);

/// Returns the record of a handle, or null if there is none yet. It does not call MPI, so the handle may be invalid.
Communicator* known_communicator(const Abi& abi, Handle handle);

Communicator* find_window(Handle window);

}  // namespace mpisample::agent::mpi
