#pragma once

#include <cstdint>

namespace mpisample::unwind {

/// Whether a frame with this stack pointer is the outermost of its process. The dynamic linker's entry code has no
/// unwind information to say so, but it moves the initial stack pointer only as far as it takes to align it.
constexpr bool is_initial_stack_pointer(std::uint64_t sp, std::uint64_t initial_sp) {
    return sp <= initial_sp + 8 && sp + 8 >= initial_sp;
}

}  // namespace mpisample::unwind
