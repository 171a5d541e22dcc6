#pragma once

#include <string>

#include "base/file.hpp"
#include "record/options.hpp"
#include "runtimes/launchers.hpp"

namespace mpisample::record {

/// Expands %j, %h, %q{VAR} and %%. Throws base::UsageError.
std::string expand_output(const std::string& pattern, const runtimes::Environment& environment,
                          const runtimes::Identity& identity, const std::string& host);

/// The name of the run's folder, which all ranks of a launch work out alike without a word between them.
std::string name_run(const runtimes::Identity& identity, const Options& options);

struct Destination {
    std::string output;
    std::string run_name;
    std::string host;
    std::uint32_t rank = 0;
};

struct RankFile {
    base::Descriptor file;
    std::string run_folder;
    std::string warning;
};

/// Creates this rank's file, and never opens one that exists. If the rank's file is still being written, ours goes
/// beside it; if it is finished, ours begins the next run of that name. Throws base::Error.
RankFile create_rank_file(const Destination& destination);

/// What to do about this errno from a file system.
std::string storage_remedy(int error);

}  // namespace mpisample::record
