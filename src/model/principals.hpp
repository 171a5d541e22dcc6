#pragma once

// The processes that stand for a rank: the real programs, and not the script that starts them and waits.

#include <cstdint>
#include <string>
#include <vector>

#include "model/workers.hpp"

namespace mpisample::model {

/// On the file's clock.
struct Life {
    std::int64_t begin_ns = 0;
    std::int64_t end_ns = 0;
};

struct Principals {
    std::uint32_t pid = 0;      ///< The one with the most samples inside MPI, or else with the most CPU time.
    std::vector<bool> threads;  ///< By id. Its threads, and those of the MPI programs that ran before and after it.
    std::vector<Life> lives;
    std::string warning;  ///< About an MPI program that had to be left out, if any.
};

/// Reads the file's counts if it has more than one process. With `worker`, only its processes can be principals.
Principals find_principals(format::Reader& reader, const WorkerShare* worker);

}  // namespace mpisample::model
