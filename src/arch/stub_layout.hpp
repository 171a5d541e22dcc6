#pragma once

// What the wrapper, which writes stubs, and the agent, which installs them, agree on.

#include <cstddef>
#include <cstdint>

namespace mpisample::arch {

/// A stub's entrance follows a header of this size.
constexpr std::size_t stub_header_size = 16;

/// A place in the code that refers to the module, and so depends on where both are mapped.
struct Fixup {
    enum class Kind : std::uint32_t { relative32, absolute64 };
    std::uint64_t target;  ///< A relative field holds the distance from its own end to here.
    std::uint32_t offset;
    Kind kind;
};

/// From `offset` on, the code does what the module would do at `address`, with `pushed` more bytes on the stack.
struct Mark {
    std::uint64_t address;
    std::uint32_t offset;
    std::uint32_t pushed;
};

}  // namespace mpisample::arch
