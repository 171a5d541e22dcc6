#pragma once

// A sample's context: where the thread was in its sequence of MPI calls. A "turn" is a stretch of work plus the MPI
// call that ends it (see docs/waiting.md). The context changes too often to be a key of the aggregated counts, so only
// the timeline stores it.

#include <cstdint>
#include <span>

namespace mpisample::base {

/// These values are stored in sample files, so add new ones only at the end. A reader skips the keys that it does not
/// know, such as 0 to 4 in files of version 2.
enum class ContextKey : std::uint8_t {
    turn = 5,            ///< 2 * (number of the sampled turn) + (1 if inside an MPI call that may end the turn).
    previous_class = 6,  ///< The class (call site and length of work) of the previous sampled turn.
};

struct ContextField {
    ContextKey key;
    std::int64_t value;

    friend bool operator==(const ContextField&, const ContextField&) = default;
};

using Context = std::span<const ContextField>;

}  // namespace mpisample::base
