#pragma once

// Runs in one output folder share their copies of binaries through hard links.
//
// Each run then has every file under a name of its own, so it can be deleted, moved or copied without a thought for the
// others, and the space comes back with the last run that uses it. A common store beside the runs was rejected: it
// would outlive them, and someone would have to clean it. A whole copy is never written to again, so sharing needs no
// lock. Where a link cannot be made, the run simply keeps a copy of its own.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "elf/file.hpp"

namespace mpisample::elf {

class OtherRuns {
public:
    /// What a link is called until it has been accepted.
    static constexpr std::string_view pending_suffix = ".link";

    explicit OtherRuns(std::string run_folder) : run_folder_(std::move(run_folder)) {}

    /// Replaces the file at `path`, which is in our run and ours to replace, by a link to another run's file of that
    /// name, if `accept` takes one. False if it is left as it was.
    bool link(const std::string& path, const std::function<bool(const File&)>& accept);

private:
    void refresh();

    std::string run_folder_;
    std::int64_t listed_at_change_ns_ = -1;
    std::map<std::string, std::int64_t> change_times_ns_;  ///< Of each folder beside ours, when it was first seen.
    std::vector<std::string> newest_;
};

}  // namespace mpisample::elf
