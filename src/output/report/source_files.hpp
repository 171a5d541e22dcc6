#pragma once

// Finds and reads the program's source files.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mpisample::output {

struct SourcePlaces {
    std::vector<std::pair<std::string, std::string>> path_map;  ///< From the build's folders to today's.
    std::vector<std::string> folders;                           ///< Searched for the ends of the paths.
};

/// The lines of a file, or nothing if it cannot be found. Warns if it is newer than the run.
std::optional<std::vector<std::string>> read_source(const std::string& path, const SourcePlaces& places,
                                                    std::int64_t run_unix_ns);

/// `what` is one or several files.
void tell_source_is_missing(const std::string& what);

}  // namespace mpisample::output
