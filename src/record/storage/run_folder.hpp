#pragma once

#include <string>

#include "base/file.hpp"
#include "record/options.hpp"
#include "runtimes/launchers.hpp"

namespace mpisample::record {

/// Expands %j, %h, %q{VAR} and %%. Throws base::UsageError.
std::string expand_output(const std::string& pattern, const runtimes::Environment& environment,
                          const runtimes::Identity& identity, const std::string& host);

/// The name of the run's folder. All ranks of a launch arrive at the same name without communicating.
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

/// Creates this rank's file, and never opens an existing one. If a file for this rank is still being written, the new
/// one goes beside it. If that file is finished, the new one starts another run, in NAME.2, NAME.3 and so on. Throws
/// base::Error.
RankFile create_rank_file(const Destination& destination);

/// What to do about this errno from a file system.
std::string storage_remedy(int error);

}  // namespace mpisample::record
