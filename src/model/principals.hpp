#pragma once

// Finds a rank's *principal* processes, whose time stands for the rank in the tables of states and in blame. A rank may
// consist of several processes, such as a shell script and the MPI program that it starts. The principal is then the
// MPI program, not the script that waits for it. MPI programs that run one after another are all principals.

#include <cstdint>
#include <string>
#include <vector>

#include "model/workers.hpp"

namespace mpisample::model {

/// When a process began and ended, on the file's clock.
struct Life {
    std::int64_t begin_ns = 0;
    std::int64_t end_ns = 0;
};

struct Principals {
    std::uint32_t pid = 0;  ///< The one with the most samples inside MPI, or else with the most CPU time.

    /// By thread id: whether it belongs to `pid`, or to an MPI program that ran before or after it.
    std::vector<bool> threads;

    std::vector<Life> lives;
    std::string warning;  ///< About an MPI program that had to be left out, if any.
};

/// Reads the file's counts if it has more than one process. With `worker`, only its processes can be principals.
Principals find_principals(format::Reader& reader, const WorkerShare* worker);

}  // namespace mpisample::model
