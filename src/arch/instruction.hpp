#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace mpisample::arch {

/// What the planning of patches needs to know about one instruction.
struct Instruction {
    enum class Flow : std::uint8_t {
        next,
        call,
        jump,
        branch,  ///< A conditional jump.
        stop,    ///< A return or a trap.
    };
    enum class Base : std::uint8_t { no_memory, pc, sp, frame_pointer, absolute, other };

    std::uint64_t address = 0;
    std::span<const std::uint8_t> bytes;
    Flow flow = Flow::next;
    std::optional<std::uint64_t> target;  ///< Of a direct call, jump or branch.

    Base base = Base::no_memory;
    bool is_indexed = false;
    std::int64_t displacement = 0;
    std::uint8_t displacement_offset = 0;
    std::uint8_t operand_offset = 0;
    std::uint8_t condition = 0;   ///< The low bits of a branch's opcode.
    std::uint64_t immediate = 0;  ///< Set only for an immediate of 32 bits or more, which could be an address.

    bool takes_address = false;
    bool loads_word = false;  ///< A 64-bit load from memory, or a pop.
    bool is_padding = false;
    bool is_movable = true;

    std::uint64_t end() const { return address + bytes.size(); }
    std::uint64_t relative_operand() const { return end() + displacement; }
    bool falls_through() const { return flow != Flow::jump && flow != Flow::stop; }
};

/// Why this build cannot patch functions, or null if it can.
const char* obstacle_to_patching();

/// Whether the symbol is a compiler's helper that does not call and return in the usual way, such as a retpoline.
bool has_special_convention(std::string_view symbol);

/// The instruction at the start of `code`, which has this address. Nothing if there is no whole and valid one.
std::optional<Instruction> decode(std::span<const std::uint8_t> code, std::uint64_t address);

}  // namespace mpisample::arch
