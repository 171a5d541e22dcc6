#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "arch/instruction.hpp"

namespace mpisample::arch {

/// One elementary effect of an instruction: a push, for example, is a store and a copy. Registers have their DWARF
/// numbers. Any number from register_count on stands for a value that is not tracked.
struct Move {
    enum class Kind : std::uint8_t {
        copy,   ///< to = from + offset
        load,   ///< to = *(from + offset)
        store,  ///< `size` bytes at (to + offset) = from
    };
    Kind kind = Kind::copy;
    std::uint8_t to = 0, from = 0;
    std::uint16_t size = 0;
    std::int32_t offset = 0;
};

/// What an instruction does to the general registers and to the memory that they point at. A call or return has no
/// moves.
struct Effects {
    std::uint8_t length = 0;
    Instruction::Flow flow = Instruction::Flow::next;
    std::optional<std::uint64_t> target;
    bool is_padding = false;
    bool leaves = false;  ///< It leaves the function: a return, or a jump through a GOT entry.

    std::uint8_t move_count = 0;
    std::array<Move, 3> moves{};
    std::uint64_t spoiled = 0;  ///< A mask of the registers that get an untracked value, after the moves.
};

/// Returns nothing wherever decode() does.
std::optional<Effects> decode_effects(std::span<const std::uint8_t> code, std::uint64_t address);

}  // namespace mpisample::arch
