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

/// Counts the words from a CFA to the registers that a usual frame has saved.
using StackSlot = std::int8_t;

/// Bytes below the stack pointer that a function may use and a signal leaves alone.
constexpr std::uint64_t red_zone = 128;

/// Whether a call leaves its return address in a register, and which column of the unwind rules is about that address.
constexpr bool has_link_register = false;
constexpr unsigned return_column = pc_register;

/// Where the stack pointer is after a call, from the CFA. Without a link register, the return address lies there.
constexpr std::int64_t return_address_offset = -8;

/// Holds zero in a new thread after the system call that made it.
constexpr unsigned syscall_result_register = 0;

/// For perf_event_attr::sample_regs_user: ax to ip, and r8 to r15. A sample then holds register_count values.
constexpr std::uint64_t perf_register_mask = 0xff01ff;

/// For CPUs that sign return addresses, and have call-frame instructions to say so.
constexpr std::uint64_t without_signature(std::uint64_t return_address) {
    return return_address;
}
constexpr bool marks_signing(std::uint8_t /*call_frame_opcode*/) {
    return false;
}

/// A register beyond register_count that unwind rules may use, and that is the same in all frames.
constexpr std::optional<std::uint64_t> constant_register(std::uint64_t /*number*/) {
    return std::nullopt;
}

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

}  // namespace mpisample::arch
