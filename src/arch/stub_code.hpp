#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "arch/instruction.hpp"
#include "arch/stub_layout.hpp"

namespace mpisample::arch {

/// The stubs of one module. The code begins with one word that the agent fills with the address of its entry point.
struct StubCode {
    std::vector<std::uint8_t> code;
    std::vector<Mark> marks;  ///< In order of offset.
    std::vector<Fixup> fixups;
};

using StubHeaderBytes = std::span<const std::uint8_t, stub_header_size>;

/// The length of the jump that replaces a function's first bytes.
std::size_t patch_length();

/// Appends a stub: the header, an entry sequence that passes the header's address to the agent, the `displaced`
/// instructions relocated, and a jump back to the instruction after them. Returns the header's offset.
std::uint32_t append_stub(StubCode& stubs, StubHeaderBytes header, std::span<const Instruction> displaced);

}  // namespace mpisample::arch
