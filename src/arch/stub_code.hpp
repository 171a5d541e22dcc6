#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "arch/instruction.hpp"
#include "arch/stub_layout.hpp"

namespace mpisample::arch {

/// The stubs of one module. The code begins with a slot for the agent's entry point.
struct StubCode {
    std::vector<std::uint8_t> code;
    std::vector<Mark> marks;  ///< In order of offset.
    std::vector<Fixup> fixups;
};

using StubHeaderBytes = std::span<const std::uint8_t, stub_header_size>;

/// The length of the jump that replaces a function's first bytes.
std::size_t patch_length();

/// Appends the header, an entrance that passes its address to the agent, and code that does what the `displaced`
/// instructions did and goes on after them. Gives the header's offset.
std::uint32_t append_stub(StubCode& stubs, StubHeaderBytes header, std::span<const Instruction> displaced);

}  // namespace mpisample::arch
