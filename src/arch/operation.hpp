#pragma once

// Classifies instructions for the analysis of hot loops. The code may be for another CPU than the one that reads it.

#include <string>

#include "arch/instruction.hpp"

namespace mpisample::arch {

struct Operation {
    enum class Unit : std::uint8_t {
        other,
        scalar_float,  ///< Arithmetic on one floating-point number.
        vector,        ///< Arithmetic on a vector of any numbers.
        vector_move,   ///< A load or store of a whole vector, or logic on one in memory.
    };

    std::uint64_t end = 0;
    Instruction::Flow flow = Instruction::Flow::next;
    std::optional<std::uint64_t> target;

    Unit unit = Unit::other;
    std::uint16_t bits = 0, lanes = 1;  ///< Of a vector.
    bool is_scalable = false;           ///< The CPU decides the vector's length, and `bits` is the minimum.
    bool divides = false;               ///< A square root counts too.
    bool loads = false, stores = false;
    bool moves_floats = false;  ///< Its load or store is of a vector or floating-point register.

    // Masks of the general registers that it reads, that it writes, and that form its memory address.
    std::uint32_t reads = 0, writes = 0, address = 0;
    std::int64_t offset = 0;  ///< The constant part of its memory address, where that is known.

    // The same masks for the floating-point and vector registers.
    std::uint32_t float_reads = 0, float_writes = 0;

    std::string text;
};

/// Why this build cannot read the instructions of that CPU, or null if it can.
const char* obstacle_to_reading(unsigned elf_machine);

/// The instruction at the start of `code`, which has this address. Nothing if there is no whole and valid one.
std::optional<Operation> read_operation(unsigned elf_machine, std::span<const std::uint8_t> code,
                                        std::uint64_t address);

/// The name of the instruction set for vectors of this width, such as `AVX`.
const char* vector_name(unsigned elf_machine, unsigned bits, bool is_scalable);

}  // namespace mpisample::arch
