#pragma once

#include <cstdint>

namespace mpisample::channel {

/// Bit flags for the things that made a trace inexact. The agent sets them, and the wrapper prints a warning for each.
enum class Caveat : std::uint32_t {
    too_many_call_sites = 1,
    foreign_caller = 2,   ///< A call came from code whose return address must not be changed.
    unseen_jump = 4,      ///< Calls were left by a non-local jump other than a hooked catch or longjmp.
    other_namespace = 8,  ///< Libraries were loaded into another linker namespace (dlmopen, LD_AUDIT).
};

}  // namespace mpisample::channel
