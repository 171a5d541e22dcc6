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
    std::set<std::uint32_t> guests{};  ///< The launcher's own go with the first worker, so that no time is lost.
};

/// By rank. None for a file without workers, or with MPI calls, whose ranks are MPI's.
std::vector<WorkerShare> find_workers(format::Reader& reader);

}  // namespace mpisample::model
