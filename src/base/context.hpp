#pragma once

// What a thread was in when it was sampled, beyond its stack and region. It changes too often to be counted, so only
// the timeline has it.

#include <cstdint>
#include <span>

namespace mpisample::base {

/// Sample files hold these numbers: add to the end only. A reader passes over those that it does not know, such as 0
/// to 4 in files of version 2.
enum class ContextKey : std::uint8_t {
    turn = 5,            ///< Twice the number of the thread's sampled turn, plus 1 within a call that may end it.
    previous_class = 6,  ///< The class of the sampled turn before that one.
};

struct ContextField {
    ContextKey key;
    std::int64_t value;

    friend bool operator==(const ContextField&, const ContextField&) = default;
};

using Context = std::span<const ContextField>;

}  // namespace mpisample::base
