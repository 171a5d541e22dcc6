#pragma once

// From the paths on a command line to the sample files of a run.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/selection.hpp"
#include "model/workers.hpp"

namespace mpisample::model {

struct RunFile {
    std::string path;
    std::uint64_t size = 0;  ///< When it was found. Pass it to format::Reader: a running job's files grow.
    std::uint32_t rank = 0;
    std::string host;
    std::int64_t start_ns = 0;  ///< On the run's clock. Add it to a time in the file to get the run's time.
    std::shared_ptr<const WorkerShare> worker{};  ///< Null where the whole file is the rank's.
};

/// The run's clock counts nanoseconds from the start of its earliest rank, chosen or not, by the hosts' own clocks.
struct Run {
    format::Header header;  ///< That of the lowest chosen rank. All weights are rescaled to its period.
    std::int64_t start_unix_ns = 0;
    std::size_t run_count = 1;         ///< More where the user has named several, whose samples are added up.
    std::vector<RunFile> files;        ///< Those of the chosen ranks, by rank. Two may claim the same rank.
    std::vector<std::string> folders;  ///< Where the recorder kept binaries.
};

/// Paths are output folders, runs' folders or sample files; none means `mpisample.data`. Tells the user of other
/// runs, of missing and doubled ranks and of files that it cannot use. Throws base::Error if it finds no file.
Run find_run(const std::vector<std::string>& paths, const Selection& selection);

struct RunListing {
    format::Header header;  ///< That of the lowest rank.
    std::size_t files = 0;
};

/// The runs in these paths, oldest first. Throws base::Error if there is none.
std::vector<RunListing> list_runs(const std::vector<std::string>& paths);

}  // namespace mpisample::model
