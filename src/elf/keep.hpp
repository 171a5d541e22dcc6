#pragma once

// Saves what symbolisation needs in the run's folder, so that a run can still be read after its binaries have been
// rebuilt or removed. Such files are called "kept".
//
// Most binaries get a copy without their code and data. The first rank to ask makes it for all, or hard-links the same
// copy from another run. For a file with huge symbol tables, each rank keeps only an excerpt for its own addresses (see
// excerpt.hpp), unless the job has so many ranks that one copy is smaller.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "base/module.hpp"
#include "elf/excerpt.hpp"
#include "elf/excerpt_file.hpp"
#include "elf/other_runs.hpp"

namespace mpisample::elf {

constexpr std::uint64_t default_keep_limit = std::uint64_t{512} << 20;

struct KeepResult {
    bool kept = false;                    ///< This call made the copy or the link, or added to an excerpt.
    std::string message;                  ///< For the user, if something was left out.
    std::vector<std::string> files = {};  ///< The files that this call created.
    bool needs_addresses = false;         ///< The module gets an excerpt: pass its addresses to keep_addresses().
};

/// One rank's share of keeping a run's binaries. Any number of processes may do so at once, and may be killed at any
/// point. In the methods, `room_bytes` is what the file system can spare for all the run's kept files.
class Keeper {
public:
    /// All files of the run together stay within `limit_bytes`; 0 keeps nothing. `ranks` is 0 if it is not known.
    Keeper(std::string run_folder, std::uint32_t ranks, std::uint64_t limit_bytes);

    /// A quick test by size alone. If it is false, keep_binary() will not ask for addresses.
    static bool may_need_addresses(base::Bytes file);

    /// Does nothing if another rank has kept the file or is doing so. For an excerpt, `file` must outlive this object.
    KeepResult keep_binary(const base::Module& module, base::Bytes file, std::uint64_t room_bytes = UINT64_MAX);

    /// Adds to the module's excerpt, if it has one.
    KeepResult keep_addresses(const base::Module& module, std::span<const std::uint64_t> addresses,
                              std::uint64_t room_bytes = UINT64_MAX);

private:
    bool prefers_excerpt(const Image& image, const std::string& path) const;

    std::string run_folder_;
    std::uint32_t ranks_;
    std::uint64_t limit_bytes_;
    OtherRuns other_runs_;
    std::map<std::string, Excerpt> excerpts_;  ///< By kept_id().
    std::optional<ExcerptWriter> excerpt_file_;
    bool has_ended_excerpts_ = false;
};

/// Frees the space of one of KeepResult::files. An empty file stays in its place, so that no rank copies it again.
void give_up_copy(const std::string& path);

/// Saves the symbols that cover these kernel addresses, if /proc/kallsyms shows addresses. `boot_id` is the kernel
/// Module's content_id. All ranks of a node append to one file, whose lines are `START END NAME`, in hex. The first
/// call reads /proc/kallsyms, which takes the kernel about 50 ms, so call it only if there are kernel frames. Returns a
/// message for the user if the symbols could not be saved.
std::string keep_kernel_symbols(const std::string& run_folder, const std::string& boot_id,
                                std::span<const std::uint64_t> new_addresses);

/// Kernel addresses are compared by their low 48 bits, since a PackedFrame holds no more.
constexpr std::uint64_t kernel_address_mask = (std::uint64_t{1} << 48) - 1;

/// The folder of a run's kept files.
std::string kept_folder(const std::string& run_folder);

/// The build id, or else the content id.
std::string kept_id(const base::Module& module);

/// Where keep_binary puts a separate debug file. The id is the binary's build id or content id, or a dwz file's own.
std::string kept_debug_path(const std::string& run_folder, const std::string& id);

/// Where keep_binary puts the module's copy, and where keep_kernel_symbols puts a kernel's symbols.
std::string kept_path(const std::string& run_folder, const base::Module& module);

}  // namespace mpisample::elf
