#pragma once

#include <cstdint>

#include "agent/mpi/abi.hpp"
#include "format/mpi_events.hpp"

namespace mpisample::agent::mpi {

/// The members of a group, as ranks in MPI_COMM_WORLD. Most groups are evenly spaced, and need no list.
class Members {
public:
    Members() = default;
    Members(const Members&) = delete;
    Members& operator=(const Members&) = delete;
    ~Members();

    /// These fill an empty object. The last two are false if MPI or malloc fails.
    void set_world(int size) { size_ = size; }
    bool copy(const Members& other);
    bool read(const Abi& abi, Handle communicator, bool remote);

    /// Replaces the members with those of `group`. On failure the object is empty.
    void read_group(const Abi& abi, Handle group);

    /// Reads the ranks from which this one receives in a neighbourhood collective. There are none without a topology.
    bool read_sources(const Abi& abi, Handle communicator, const Members& all, int own_rank);

    int size() const { return size_; }

    std::int32_t world_rank(int rank) const {
        if (rank < 0 || rank >= size_) return format::mpi::no_peer;
        return list_ != nullptr ? list_[rank] : first_ + rank * stride_;
    }

    /// The longest evenly spaced run that begins at this rank.
    format::mpi::MemberRun run_from(int rank) const;

    std::uint64_t hash() const;

private:
    void clear();
    bool translate(const Abi& abi, Handle group, Handle world);

    int size_ = 0;
    std::int32_t first_ = 0;
    std::int32_t stride_ = 1;
    std::int32_t* list_ = nullptr;
};

/// A program that uses only MPI sessions has no MPI_COMM_WORLD. Its world is the process set mpi://WORLD, and reading
/// that takes an open session.
void add_session(Handle session);
void remove_session(Handle session);

}  // namespace mpisample::agent::mpi
