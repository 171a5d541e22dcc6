#pragma once

// How a sample's context says whom its MPI call waits for. docs/format.md describes it. Files hold these numbers.

#include <array>
#include <cstdint>
#include <string_view>

#include "format/mpi_events.hpp"

namespace mpisample::format::partners {

/// The calls that can wait for another rank. Add to the end only.
inline constexpr auto calls = std::to_array<std::string_view>({
    // clang-format off
    "", "MPI_Send", "MPI_Rsend", "MPI_Ssend", "MPI_Recv", "MPI_Sendrecv", "MPI_Sendrecv_replace", "MPI_Probe",
    "MPI_Iprobe", "MPI_Mprobe", "MPI_Improbe", "MPI_Wait", "MPI_Test", "MPI_Waitall", "MPI_Testall", "MPI_Waitany",
    "MPI_Testany", "MPI_Waitsome", "MPI_Testsome", "MPI_Barrier", "MPI_Bcast", "MPI_Gather", "MPI_Gatherv",
    "MPI_Scatter", "MPI_Scatterv", "MPI_Allgather", "MPI_Allgatherv", "MPI_Alltoall", "MPI_Alltoallv", "MPI_Alltoallw",
    "MPI_Allreduce", "MPI_Reduce", "MPI_Reduce_scatter", "MPI_Reduce_scatter_block", "MPI_Scan", "MPI_Exscan",
    "MPI_Neighbor_allgather", "MPI_Neighbor_allgatherv", "MPI_Neighbor_alltoall", "MPI_Neighbor_alltoallv",
    "MPI_Neighbor_alltoallw", "MPI_Comm_dup", "MPI_Comm_dup_with_info", "MPI_Comm_create", "MPI_Comm_split",
    "MPI_Comm_split_type", "MPI_Cart_create", "MPI_Cart_sub", "MPI_Graph_create", "MPI_Dist_graph_create",
    "MPI_Dist_graph_create_adjacent", "MPI_Intercomm_merge", "MPI_Finalize",
    // clang-format on
});

/// 0 for any other call. A large-count form has the number of the plain one.
constexpr std::uint8_t call_number(std::string_view name) {
    if (name.ends_with("_c")) name.remove_suffix(2);
    for (std::size_t number = 1; number < calls.size(); ++number) {
        if (calls[number] == name) return static_cast<std::uint8_t>(number);
    }
    return 0;
}

/// The `turn` changes whenever a call has got what it waited for, which tells one long call from many like it.
constexpr std::int64_t call_value(std::uint8_t number, std::uint32_t turn) {
    return std::int64_t{number} << 3 | (turn & 7);
}
constexpr std::int64_t turn_in(std::int64_t value) {
    return value & 7;
}
constexpr std::string_view call_name(std::int64_t value) {
    const std::uint64_t number = static_cast<std::uint64_t>(value) >> 3;
    return number < calls.size() ? calls[number] : "";
}

/// A group is the members of a communicator, and has a number within its file.
constexpr std::uint32_t world_group = 0;
constexpr std::uint32_t unknown_group = INT32_MAX;

constexpr std::int64_t communicator_value(std::uint32_t group, mpi::CommunicatorId id) {
    return std::int64_t{group} << 32 | static_cast<std::uint32_t>(id);
}
constexpr std::uint32_t group_in(std::int64_t communicator) {
    return static_cast<std::uint32_t>(communicator >> 32);
}

/// Turns a send's tag into the value that stands for it, and back. Receives have theirs as it is, or mpi::any_tag.
constexpr std::int64_t send_tag(std::int64_t tag) {
    return -2 - tag;
}

/// An extension record: a group's number, and its next members as first (signed), stride (signed) and count.
constexpr std::uint32_t members_record = 16;

}  // namespace mpisample::format::partners
