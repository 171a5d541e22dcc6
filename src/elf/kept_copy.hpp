#pragma once

// A copy of one ELF file without its code and data, which serves all ranks and any address.

#include <algorithm>
#include <cstdint>
#include <string>

#include "elf/keep.hpp"
#include "elf/kept_sections.hpp"

namespace mpisample::elf {

/// What all files of a run may take: by the user's choice, and by the file system's free space.
struct KeepLimits {
    std::uint64_t chosen = 0;
    std::uint64_t room = 0;

    std::uint64_t lower() const { return std::min(chosen, room); }

    /// Tells the user that the lower limit left this of a file, and what to do.
    std::string explain(std::string_view what_was_kept, const std::string& path) const;
};

std::string explain_failure_to_keep(const std::string& path, std::string_view cause);

/// Everything, but for the huge debug information of a file that was installed and not built by the user.
Detail detail_to_keep(const Image& image, const std::string& path);

/// Makes `destination` a link to the same copy in another run, or else writes it. Does nothing if it exists.
KeepResult keep_copy(const std::string& destination, const Image& image, const std::string& path, KeepLimits limits,
                     OtherRuns& other_runs);

}  // namespace mpisample::elf
