#pragma once

// Finds and reads the program's source files.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mpisample::output {

struct SourcePlaces {
    /// Pairs of a folder at build time and where it is now.
    std::vector<std::pair<std::string, std::string>> path_map;

    std::vector<std::string> folders;  ///< Each is searched for ever shorter tails of a file's path.
};

/// The lines of a file, or nothing if it cannot be found. Warns if it is newer than the run.
std::optional<std::vector<std::string>> read_source(const std::string& path, const SourcePlaces& places,
                                                    std::int64_t run_unix_ns);

/// `what` names one or several files.
void tell_source_is_missing(const std::string& what);

}  // namespace mpisample::output
