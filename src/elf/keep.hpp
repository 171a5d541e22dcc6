#pragma once

// Keeps what naming needs in the run's folder, so that a run outlives its binaries.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "base/module.hpp"

namespace mpisample::elf {

constexpr std::uint64_t default_keep_limit = std::uint64_t{512} << 20;

struct KeepResult {
    bool kept = false;                    ///< This call made the copy.
    std::string message;                  ///< For the user, if something was left out. Only one rank of a run gets it.
    std::vector<std::string> files = {};  ///< That this call made.
};

/// Copies the parts of `file` that naming needs, unless another rank has or does. All copies of a run together stay
/// within `limit_bytes`; 0 keeps nothing. They also stay within `room_bytes`, which the file system can spare. Any
/// number of processes may call it at once, and be killed at any point.
KeepResult keep_binary(const std::string& run_folder, const base::Module& module, base::Bytes file,
                       std::uint64_t limit_bytes, std::uint64_t room_bytes = UINT64_MAX);

/// Gives the space of one of KeepResult::files back. An empty file stays, so that no rank copies it again.
void give_up_copy(const std::string& path);

/// Saves the symbols that cover these kernel addresses, where /proc/kallsyms shows addresses. `boot_id` is the kernel
/// Module's content_id. All ranks of a node append to one file. The first call reads /proc/kallsyms, which takes the
/// kernel about 50 ms, so make it only when there are kernel frames. Each line is `START END NAME`, in hex.
/// Gives a message for the user if they could not be saved.
std::string keep_kernel_symbols(const std::string& run_folder, const std::string& boot_id,
                                std::span<const std::uint64_t> new_addresses);

/// Kernel addresses are compared by these bits, since sample files may hold no more of them.
constexpr std::uint64_t kernel_address_mask = (std::uint64_t{1} << 48) - 1;

/// Where keep_binary puts a separate debug file. The id is the binary's build id or content id, or a dwz file's own.
std::string kept_debug_path(const std::string& run_folder, const std::string& id);

/// Where keep_binary puts the module's copy, and where keep_kernel_symbols puts a kernel's symbols.
std::string kept_path(const std::string& run_folder, const base::Module& module);

}  // namespace mpisample::elf
