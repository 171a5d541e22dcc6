#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace mpisample::channel {

/// The members of the rank's communicators, as evenly spaced runs. Agents only append, and the wrapper follows.
struct Groups {
    struct Run {
        std::uint32_t group;  ///< The place of its first run, plus one.
        std::int32_t first, stride;
        std::atomic<std::uint32_t> count;  ///< Written last.
    };

    std::atomic<std::uint32_t> used;
    std::array<Run, 4000> runs;
};

}  // namespace mpisample::channel
