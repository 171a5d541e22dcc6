#include "elf/other_runs.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "base/clock.hpp"

namespace mpisample::elf {
namespace {

/// How many other runs are searched. A file that none has costs a lookup in each. The newest are enough, since each run
/// has links to all the files that it uses.
constexpr std::size_t most_runs = 16;

std::int64_t change_time_ns(const std::string& path) {
    struct stat status {};
    stat(path.c_str(), &status);
    return status.st_mtim.tv_sec * base::ns_per_second + status.st_mtim.tv_nsec;
}

/// Another user's file could be changed later, and another group or mode would go against this run's umask.
bool has_same_access(const struct stat& a, const struct stat& b) {
    return a.st_uid == b.st_uid && a.st_gid == b.st_gid && a.st_mode == b.st_mode;
}

}  // namespace

void OtherRuns::refresh() {
    const std::string output = folder_of(run_folder_);
    const std::int64_t changed_ns = change_time_ns(output);
    if (std::exchange(listed_at_change_ns_, changed_ns) == changed_ns) return;

    std::vector<std::pair<std::int64_t, std::string>> runs;
    std::error_code error, ignored;
    for (std::filesystem::directory_iterator entry(output, error), end; !error && entry != end;
         entry.increment(error)) {
        const std::string folder = output + "/" + entry->path().filename().native();
        if (folder == run_folder_ || !entry->is_directory(ignored)) continue;
        const auto [known, is_new] = change_times_ns_.try_emplace(folder);
        if (is_new) known->second = change_time_ns(folder);
        runs.emplace_back(known->second, folder);
    }
    std::ranges::sort(runs, std::greater());
    runs.resize(std::min(runs.size(), most_runs));
    newest_.clear();
    for (auto& [time, folder] : runs) newest_.push_back(std::move(folder));
}

bool OtherRuns::link(const std::string& path, const std::function<bool(const File&)>& accept) {
    refresh();
    struct stat own {};
    if (newest_.empty() || stat(path.c_str(), &own) != 0) return false;
    const std::string pending = path + std::string(pending_suffix);
    const auto is_acceptable = [&] {
        const auto file = File::open(pending);
        return file && accept(*file);
    };
    for (const std::string& run : newest_) {
        const std::string candidate = run + path.substr(run_folder_.size());
        struct stat other {};
        if (lstat(candidate.c_str(), &other) != 0 || other.st_size == 0 || !has_same_access(own, other)) continue;
        if (other.st_dev == own.st_dev && other.st_ino == own.st_ino) continue;
        // Link first and check afterwards, so that the file checked is the file kept, whatever happens to the other
        // run.
        if (::link(candidate.c_str(), pending.c_str()) != 0) continue;
        const bool is_linked = is_acceptable() && std::rename(pending.c_str(), path.c_str()) == 0;
        unlink(pending.c_str());
        if (is_linked) return true;
    }
    return false;
}

}  // namespace mpisample::elf
