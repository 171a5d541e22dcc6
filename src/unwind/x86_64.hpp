#pragma once

// All that the unwinder knows about x86-64. Registers are numbered as in the psABI's DWARF mapping.

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <span>

namespace mpisample::unwind {

constexpr unsigned register_count = 17;
constexpr unsigned sp_register = 7;
constexpr unsigned pc_register = 16;

/// rbx, rbp and r12 to r15.
constexpr std::array<std::uint8_t, 6> callee_saved = {3, 6, 12, 13, 14, 15};
constexpr unsigned frame_pointer_index = 1;
constexpr std::uint32_t callee_saved_mask = 0xf048;

/// Bytes below the stack pointer that a function may use and a signal leaves alone.
constexpr std::uint64_t red_zone = 128;

/// Where a call leaves its return address, from the CFA.
constexpr std::int64_t return_address_offset = -8;

/// Holds zero in a new thread after the system call that made it.
constexpr unsigned syscall_result_register = 0;

struct Registers {
    std::array<std::uint64_t, register_count> values{};
    std::uint32_t known = 0;

    std::uint64_t pc() const { return values[pc_register]; }
    std::uint64_t sp() const { return values[sp_register]; }
    bool has(std::uint64_t number) const { return number < register_count && (known >> number & 1U) != 0; }

    void set(unsigned number, std::uint64_t value) {
        values[number] = value;
        known |= 1U << number;
    }
    void forget(unsigned number) { known &= ~(1U << number); }
};

Registers registers_from_context(const ucontext_t& context);

/// For perf_event_attr::sample_regs_user: ax to ip, and r8 to r15. A sample then holds register_count values.
constexpr std::uint64_t perf_register_mask = 0xff01ff;
Registers registers_from_perf(const std::uint64_t* values);

/// All other registers are unknown, until a frame that saved them has been left.
Registers registers_from_sp_pc(std::uint64_t sp, std::uint64_t pc);

/// True if `pc` is where one of the agent's return thunks goes on: `call *-24(%rsp)`, then `push return_address(%rip)`.
template <class Space>
bool read_return_thunk(std::uint64_t pc, Space& space, std::uint64_t& return_address) {
    std::uint64_t before = 0;
    std::uint64_t after = 0;
    if (pc % 16 != 4 || !space.read(pc - 4, before) || before << 16 != 0x35ffe82454ff0000) return false;
    if (!space.read(pc + 4, after)) return false;
    const auto distance = static_cast<std::int32_t>(before >> 48 | after << 16);
    return space.read(pc + 6 + distance, return_address);
}

/// What the instructions themselves prove about code that has no unwind information.
struct BareCode {
    enum class Kind : std::uint8_t {
        unknown,
        returns,        ///< CFA = sp + cfa_offset, and no callee-saved register has changed.
        has_pushed,     ///< As `returns`, but callee_saved[frame_pointer_index] lies just below the return address.
        after_clone,    ///< As `returns` in the parent. The new thread has no caller.
        context_start,  ///< Where makecontext() points the return address of a context's function.
    };
    Kind kind = Kind::unknown;
    std::int32_t cfa_offset = 0;
};

/// Knows the stubs that toolchains and glibc leave undescribed: PLTs, _init, _fini, GCC's start files, clone and
/// __start_context. `position` is that of the next instruction to run.
BareCode read_bare_code(std::span<const std::uint8_t> code, std::uint64_t position);

}  // namespace mpisample::unwind
