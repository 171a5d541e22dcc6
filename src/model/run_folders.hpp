#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/reader.hpp"
#include "model/run.hpp"

namespace mpisample::model {

struct FoundFile {
    std::optional<std::uint32_t> named_rank;  ///< What the file's name says, which spares opening it.
    std::string path;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 of a defaulted comparison for a pointer.
    friend auto operator<=>(const FoundFile&, const FoundFile&) = default;
};

struct FoundRun {
    /// That of the first readable file. If there is none, it has only the folder's name and time.
    format::Header header;
    std::vector<FoundFile> files;
    std::vector<std::string> folders;
};

/// The runs in and below a folder, oldest first, or a run of one file. Throws base::Error if there is none.
std::vector<FoundRun> find_runs_in(const std::string& path);

/// An NFS client remembers for up to a minute that a name was missing, though a running job may have made it since.
/// Opening a folder makes the client ask the server again, so this opens each along the path. Listing a folder and
/// reading a file open them anyway.
void refresh_folders(const std::string& path);

/// As format::preview(), but the run id is the name of the run's folder, unless the file was moved out of it. The id in
/// the header may not be unique: where a launcher reuses one, the recorder makes a folder `ID.2` beside `ID`.
format::Preview preview_in_run(const std::string& path);

/// An absolute path without `.` and `..`, by which to see that a file was named twice.
std::string plain_path(const std::string& path);

}  // namespace mpisample::model
