#pragma once

#include <cstdint>

namespace mpisample::tracer {

/// Something that the agent has met which makes a trace less than exact. The wrapper warns of each. They are bits.
enum class Caveat : std::uint32_t {
    too_many_call_sites = 1,
    foreign_caller = 2,   ///< A call came from code whose return address must not be changed.
    unseen_leap = 4,      ///< Calls were left other than by a return, a watched catch or longjmp.
    other_namespace = 8,  ///< The loader holds libraries that the agent cannot list.
};

}  // namespace mpisample::tracer
