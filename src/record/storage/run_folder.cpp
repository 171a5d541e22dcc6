#include "record/storage/run_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"

namespace mpisample::record {
namespace {

constexpr std::uint32_t ranks_per_folder = 1000;

/// A single process need not agree with others on a name, so it gets one that sorts by time.
std::string name_lone_run() {
    const std::time_t now = std::time(nullptr);
    std::tm parts{};
    gmtime_r(&now, &parts);
    return fmt::format("run-{}{:02}{:02}-{:02}{:02}{:02}-{:06x}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                       parts.tm_hour, parts.tm_min, parts.tm_sec, std::random_device()() & 0xffffff);
}

/// Like `mkdir -p`, but innermost first. Only the first rank finds the parents missing, so the others make just one
/// call.
bool make_folder(const std::string& path) {
    if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return true;
    const std::size_t slash = path.rfind('/');
    if (errno != ENOENT || slash == std::string::npos || slash == 0) return false;
    return make_folder(path.substr(0, slash)) && (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST);
}

/// Returns an empty descriptor if the file exists already.
base::Descriptor create_new(const Destination& destination, const std::string& folder, const std::string& name) {
    const std::string path = folder + "/" + name;
    const auto create = [&] {
        return base::Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    };
    base::Descriptor file = create();
    if (!file && errno == ENOENT && make_folder(folder)) file = create();
    if (file) flock(file.get(), LOCK_EX);
    if (file || errno == EEXIST) return file;
    throw base::Error(fmt::format("cannot write to '{}': {}. The program runs on, unrecorded. {}", destination.output,
                                  base::errno_text(errno), storage_remedy(errno)));
}

bool is_being_written(const std::string& path) {
    const base::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) return false;
    const bool got_lock = flock(file.get(), LOCK_SH | LOCK_NB) == 0;
    if (!got_lock && errno == EWOULDBLOCK) return true;
    // Fall back on the modification time: some file systems have no locks, and a writer locks only after creating the
    // file.
    constexpr std::time_t longest_pause_s = 3;
    return (!got_lock || status.st_size == 0) && std::time(nullptr) - status.st_mtime <= longest_pause_s;
}

}  // namespace

std::string expand_output(const std::string& pattern, const runtimes::Environment& environment,
                          const runtimes::Identity& identity, const std::string& host) {
    std::string path;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
        const std::string_view rest = std::string_view(pattern).substr(at);
        if (!rest.starts_with('%')) {
            path += rest.front();
        } else if (rest.starts_with("%q{") && rest.find('}') != std::string_view::npos) {
            const std::string_view name = rest.substr(3, rest.find('}') - 3);
            if (!environment.variables.contains(name)) {
                throw base::UsageError(
                    fmt::format("--output: the variable {} is not set. Export it to every rank.", name));
            }
            path += environment.get(name);
            at += rest.find('}');
        } else if (rest.starts_with("%j") || rest.starts_with("%h") || rest.starts_with("%%")) {
            const std::string job = identity.job_id.empty() ? "nojob" : identity.job_id;
            path += rest[1] == 'j' ? job : rest[1] == 'h' ? host : "%";
            ++at;
        } else {
            throw base::UsageError(fmt::format("--output: '{}' is no placeholder. There are %j, %h, %q{{VAR}} and %%.",
                                               rest.substr(0, 2)));
        }
    }
    if (path.empty())
        throw base::UsageError("--output: the folder's name is empty. Give one, or leave out the option.");
    return path;
}

std::string name_run(const runtimes::Identity& identity, const Options& options) {
    if (!options.run_name.empty()) return options.run_name;
    if (identity.launcher.empty() || identity.size == 1) return name_lone_run();
    // Without a launch token, include --ranks, so that launches which record different ranks do not merge into one run.
    const std::string launch = fmt::format("{} {} {}", identity.size, identity.job_id,
                                           identity.launch_token.empty() ? options.ranks : identity.launch_token);
    const bool plain_job =
        !identity.job_id.empty() && identity.job_id.find_first_not_of("0123456789") == std::string::npos;
    return fmt::format("{}-{}{:012x}", identity.launcher, plain_job ? identity.job_id + "-" : "",
                       base::stable_hash(launch.data(), launch.size()) >> 16);
}

RankFile create_rank_file(const Destination& destination) {
    const std::string name = fmt::format("rank-{}.mps", destination.rank);
    for (unsigned generation = 1;; ++generation) {
        RankFile result;
        result.run_folder = fmt::format("{}/{}", destination.output, destination.run_name);
        if (generation > 1) {
            result.run_folder += fmt::format(".{}", generation);
            result.warning = fmt::format("a rank of this launch was recorded before, so this is a run of its own: {}",
                                         result.run_folder);
        }
        const std::string folder =
            fmt::format("{}/ranks-{}", result.run_folder, destination.rank / ranks_per_folder * ranks_per_folder);
        result.file = create_new(destination, folder, name);
        if (!result.file && is_being_written(fmt::format("{}/{}", folder, name))) {
            result.file = create_new(destination, folder,
                                     fmt::format("rank-{}.{}.{}.mps", destination.rank, destination.host, getpid()));
            result.warning =
                "two processes claim the same rank, and both keep their data. If your launcher is not "
                "recognised, name its variable with --rank-variable; if these are two jobs, give each a --run-name.";
        }
        if (result.file) return result;
    }
}

std::string storage_remedy(int error) {
    if (error == ENOSPC || error == EDQUOT)
        return "The disk or your quota is full: free some space, or choose another folder with -o.";
    if (error == EFBIG) return "Raise `ulimit -f`.";
    if (error == EMFILE) return "Raise `ulimit -n`.";
    return "Choose another folder with -o.";
}

}  // namespace mpisample::record
