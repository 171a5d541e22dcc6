#include "arch/registers.hpp"

#include <sys/syscall.h>

#include "arch/system_call.hpp"

namespace mpisample::arch {

Registers registers_from_context(const ucontext_t& context) {
    Registers registers;
    for (unsigned i = 0; i < sp_register; ++i) registers.set(i, context.uc_mcontext.regs[i]);
    registers.set(sp_register, context.uc_mcontext.sp);
    registers.set(pc_register, context.uc_mcontext.pc);
    return registers;
}

Registers registers_from_perf(const std::uint64_t* values) {
    Registers registers;
    for (unsigned i = 0; i < register_count; ++i) registers.set(i, values[i]);
    return registers;
}

std::optional<std::uint64_t> constant_register(std::uint64_t number) {
    constexpr std::uint64_t vector_granules = 46;
    constexpr long get_vector_length = 51, length_mask = 0xffff;  // PR_SVE_GET_VL, which old headers lack.
    const long answer = number == vector_granules ? raw_system_call(SYS_prctl, get_vector_length) : -1;
    return answer < 0 ? std::nullopt : std::optional<std::uint64_t>((answer & length_mask) / 8);
}

}  // namespace mpisample::arch
