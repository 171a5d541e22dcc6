#pragma once

// The registers of this CPU, by their DWARF numbers. The CPU's own registers.hpp says which has which role.

#include <ucontext.h>

#include <array>
#include <cstdint>

#include "this_cpu/registers.hpp"

namespace mpisample::arch {

constexpr std::uint64_t register_bit(std::uint64_t number) {
    return std::uint64_t{1} << number;
}

struct Registers {
    std::array<std::uint64_t, register_count> values{};
    std::uint64_t known = 0;

    std::uint64_t pc() const { return values[pc_register]; }
    std::uint64_t sp() const { return values[sp_register]; }
    bool has(std::uint64_t number) const { return number < register_count && (known >> number & 1U) != 0; }

    void set(unsigned number, std::uint64_t value) {
        values[number] = value;
        known |= register_bit(number);
    }
    void forget(unsigned number) { known &= ~register_bit(number); }
};

Registers registers_from_context(const ucontext_t& context);

/// From a sample that was taken with perf_register_mask.
Registers registers_from_perf(const std::uint64_t* values);

/// All other registers are unknown, until the walk unwinds a frame that has saved them.
inline Registers registers_from_sp_pc(std::uint64_t sp, std::uint64_t pc) {
    Registers registers;
    registers.set(sp_register, sp);
    registers.set(pc_register, pc);
    return registers;
}

}  // namespace mpisample::arch
