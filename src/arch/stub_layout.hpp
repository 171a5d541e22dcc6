#pragma once

// What the wrapper, which writes stubs, and the agent, which installs them, agree on.

#include <cstddef>
#include <cstdint>

namespace mpisample::arch {

/// A stub's entry sequence follows a header of this size.
constexpr std::size_t stub_header_size = 16;

/// A relocation: a field in the stubs' code that refers to the module, and so depends on where both are mapped.
struct Fixup {
    enum class Kind : std::uint32_t { relative32, absolute64 };
    std::uint64_t target;  ///< An address in the module. A relative field holds its distance from the field's end.
    std::uint32_t offset;
    Kind kind;
};

/// Maps stub code back to the module, for unwinding. From `offset` on, the stub is in the state that the module's code
/// would be in at `address`, but with `pushed` more bytes on the stack.
struct Mark {
    std::uint64_t address;
    std::uint32_t offset;
    std::uint32_t pushed;
};

}  // namespace mpisample::arch
