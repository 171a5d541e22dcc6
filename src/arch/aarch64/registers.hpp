#pragma once

// Registers are numbered as in "DWARF for the Arm 64-bit Architecture": x0 to x30, sp, pc.

#include <array>
#include <cstdint>
#include <optional>

namespace mpisample::arch {

constexpr unsigned register_count = 33;
constexpr unsigned sp_register = 31;
constexpr unsigned pc_register = 32;

/// A call puts its return address in x30, and does not touch the stack.
constexpr bool has_link_register = true;
constexpr unsigned return_column = 30;
constexpr std::int64_t return_address_offset = 0;

constexpr std::array<std::uint8_t, 11> callee_saved = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
constexpr unsigned frame_pointer_index = 10;
constexpr std::uint64_t callee_saved_mask = 0x3ff80000;

/// Wider than on x86-64, since GCC saves registers below a function's local arrays, far from the CFA.
using StackSlot = std::int16_t;

constexpr std::uint64_t red_zone = 0;
constexpr unsigned syscall_result_register = 0;

/// perf numbers them as DWARF does.
constexpr std::uint64_t perf_register_mask = 0x1ffffffff;

/// Strips a pointer authentication code. xpaclri is a no-op on CPUs without that feature, and leaves unsigned addresses
/// as they are.
inline std::uint64_t without_signature(std::uint64_t return_address) {
    register std::uint64_t link asm("x30") = return_address;
    asm("hint #7" : "+r"(link));  // xpaclri
    return link;
}

/// DW_CFA_AARCH64_negate_ra_state and DW_CFA_AARCH64_negate_ra_state_with_pc.
constexpr bool marks_signing(std::uint8_t call_frame_opcode) {
    return call_frame_opcode == 0x2d || call_frame_opcode == 0x2c;
}

/// Knows the pseudo-register VG: the number of 64-bit granules in an SVE vector.
std::optional<std::uint64_t> constant_register(std::uint64_t number);

template <class Space>
bool read_return_thunk(std::uint64_t /*pc*/, Space& /*space*/, std::uint64_t& /*return_address*/) {
    return false;
}

}  // namespace mpisample::arch
