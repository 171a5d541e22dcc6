#pragma once

// Where one `mpisample` has recorded a launcher such as torchrun, its file holds several workers. Each is a rank.

#include <set>
#include <vector>

#include "format/reader.hpp"

namespace mpisample::model {

/// The processes of a file that make up one rank.
struct WorkerShare {
    std::uint32_t rank = 0, world_size = 0;
    std::set<std::uint32_t> pids{};

    /// Processes of no worker, such as the launcher. The first worker gets them, so that no time is lost.
    std::set<std::uint32_t> guests{};
};

/// Sorted by rank. Empty for a file without workers, and for one with MPI calls, since MPI then defines the ranks.
std::vector<WorkerShare> find_workers(format::Reader& reader);

}  // namespace mpisample::model
