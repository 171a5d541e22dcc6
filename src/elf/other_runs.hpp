#pragma once

// Lets the runs in one output folder share their copies of binaries through hard links.
//
// Each run then has every file under a name of its own. So it can be deleted, moved or copied regardless of the others,
// and the space is freed with the last run that uses it. A common store beside the runs was rejected: it would outlive
// them, and someone would have to clean it up. A finished copy is never written to again, so sharing needs no lock.
// Where a link cannot be made, the run keeps a copy of its own.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "elf/file.hpp"

namespace mpisample::elf {

class OtherRuns {
public:
    /// The suffix of a new link's temporary name, until its contents have been checked.
    static constexpr std::string_view pending_suffix = ".link";

    explicit OtherRuns(std::string run_folder) : run_folder_(std::move(run_folder)) {}

    /// Replaces our file at `path` with a hard link to another run's file of the same name, if `accept` approves of
    /// one. The caller must own the file. Returns false if it is left as it was.
    bool link(const std::string& path, const std::function<bool(const File&)>& accept);

private:
    void refresh();

    std::string run_folder_;
    std::int64_t listed_at_change_ns_ = -1;
    std::map<std::string, std::int64_t> change_times_ns_;  ///< Each sibling folder's mtime when it was first seen.
    std::vector<std::string> newest_;
};

}  // namespace mpisample::elf
