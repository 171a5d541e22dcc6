#pragma once

// Makes a copy of one ELF file without its code and data. Unlike an excerpt, it serves all ranks and any address.

#include <algorithm>
#include <cstdint>
#include <string>

#include "elf/keep.hpp"
#include "elf/kept_sections.hpp"

namespace mpisample::elf {

/// The limits on the total size of a run's kept files: by --keep-binaries, and by the file system's free space.
struct KeepLimits {
    std::uint64_t chosen = 0;
    std::uint64_t room = 0;

    std::uint64_t lower() const { return std::min(chosen, room); }

    /// A message that says how little of a file the lower limit has allowed to be kept, and what to do about it.
    std::string explain(std::string_view what_was_kept, const std::string& path) const;
};

std::string explain_failure_to_keep(const std::string& path, std::string_view cause);

/// Detail::everything, unless the file has huge debug information and was installed rather than built by the user.
Detail detail_to_keep(const Image& image, const std::string& path);

/// Makes `destination` a link to the same copy in another run, or else writes it. Does nothing if it exists.
KeepResult keep_copy(const std::string& destination, const Image& image, const std::string& path, KeepLimits limits,
                     OtherRuns& other_runs);

}  // namespace mpisample::elf
