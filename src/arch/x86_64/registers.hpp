#pragma once

// Registers are numbered as in the psABI's DWARF mapping.

#include <array>
#include <cstdint>
#include <optional>

namespace mpisample::arch {

constexpr unsigned register_count = 17;
constexpr unsigned sp_register = 7;
constexpr unsigned pc_register = 16;

/// rbx, rbp and r12 to r15.
constexpr std::array<std::uint8_t, 6> callee_saved = {3, 6, 12, 13, 14, 15};
constexpr unsigned frame_pointer_index = 1;
constexpr std::uint64_t callee_saved_mask = 0xf048;

/// Holds the offset of a saved register from the CFA, in words, for any usual frame.
using StackSlot = std::int8_t;

/// Bytes below the stack pointer that a function may use and a signal leaves alone.
constexpr std::uint64_t red_zone = 128;

/// Whether a call leaves its return address in a register, and which column of the unwind table describes that address.
constexpr bool has_link_register = false;
constexpr unsigned return_column = pc_register;

/// sp - CFA at a function's first instruction. Without a link register, that is where the return address lies.
constexpr std::int64_t return_address_offset = -8;

/// It is 0 in a new thread after clone.
constexpr unsigned syscall_result_register = 0;

/// For perf_event_attr::sample_regs_user: ax to ip, and r8 to r15. A sample then holds register_count values.
constexpr std::uint64_t perf_register_mask = 0xff01ff;

/// No-ops here. They are for CPUs that sign return addresses, and mark that with call-frame instructions.
constexpr std::uint64_t without_signature(std::uint64_t return_address) {
    return return_address;
}
constexpr bool marks_signing(std::uint8_t /*call_frame_opcode*/) {
    return false;
}

/// The value of a register beyond register_count that unwind rules may use, and that is the same in all frames.
constexpr std::optional<std::uint64_t> constant_register(std::uint64_t /*number*/) {
    return std::nullopt;
}

/// Whether `pc` is the return point in one of the agent's thunks (see thunks.h): after `call *-24(%rsp)` and at `push
/// true_return(%rip)`. If so, it reads the true return address.
template <class Space>
bool read_return_thunk(std::uint64_t pc, Space& space, std::uint64_t& return_address) {
    std::uint64_t before = 0;
    std::uint64_t after = 0;
    if (pc % 16 != 4 || !space.read(pc - 4, before) || before << 16 != 0x35ffe82454ff0000) return false;
    if (!space.read(pc + 4, after)) return false;
    const auto distance = static_cast<std::int32_t>(before >> 48 | after << 16);
    return space.read(pc + 6 + distance, return_address);
}

}  // namespace mpisample::arch
