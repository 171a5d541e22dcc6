#include "arch/registers.hpp"

namespace mpisample::arch {

Registers registers_from_context(const ucontext_t& context) {
    static constexpr std::uint8_t places[register_count] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                            REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                            REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    Registers registers;
    for (unsigned i = 0; i < register_count; ++i) registers.set(i, context.uc_mcontext.gregs[places[i]]);
    return registers;
}

Registers registers_from_perf(const std::uint64_t* values) {
    // perf's order is ax, bx, cx, dx, si, di, bp, sp, ip, r8 to r15.
    static constexpr std::uint8_t numbers[register_count] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
    Registers registers;
    for (unsigned i = 0; i < register_count; ++i) registers.set(numbers[i], values[i]);
    return registers;
}

}  // namespace mpisample::arch
