#pragma once

// What a thread was in when it was sampled, beyond its stack and region. It changes too often to be counted, so only
// the timeline has it.

#include <cstdint>
#include <span>

namespace mpisample::base {

/// Sample files hold these numbers: add to the end only. A reader passes over those that it does not know.
enum class ContextKey : std::uint8_t {
    mpi_call = 0,
    communicator = 1,
    collective = 2,  ///< Which of the communicator's collectives this is.
    peer = 3,        ///< A world rank. There may be several, each followed by its tag.
    tag = 4,
};

struct ContextField {
    ContextKey key;
    std::int64_t value;

    friend bool operator==(const ContextField&, const ContextField&) = default;
};

using Context = std::span<const ContextField>;

}  // namespace mpisample::base
