#pragma once

#include <cstdint>

namespace mpisample::base {

/// A code location that is independent of where its module was loaded: 16 bits of module number, and 48 bits of virtual
/// address as in the ELF file. For a caller's frame the address is the return address minus one, which lies inside the
/// call instruction.
class PackedFrame {
public:
    static constexpr unsigned address_bits = 48;

    PackedFrame() = default;
    constexpr PackedFrame(std::uint32_t module, std::uint64_t address)
        : bits_(std::uint64_t{module} << address_bits | (address & address_mask)) {}

    constexpr std::uint32_t module() const { return static_cast<std::uint32_t>(bits_ >> address_bits); }
    constexpr std::uint64_t address() const { return bits_ & address_mask; }
    constexpr std::uint64_t bits() const { return bits_; }
    friend constexpr bool operator==(PackedFrame, PackedFrame) = default;

private:
    static constexpr std::uint64_t address_mask = (std::uint64_t{1} << address_bits) - 1;
    std::uint64_t bits_;
};

/// Why a stack's outer frames are missing. These values are stored in sample files, so add new ones only at the end.
enum class Truncation : std::uint8_t {
    none = 0,
    stack_copy_ended = 1,
    no_unwind_info = 2,
    bad_unwind_info = 3,
    unknown_code = 4,
    unreadable_stack = 5,
    unknown_register = 6,
    too_deep = 7,
    no_user_stack = 8,
};

/// The reason as `[truncated: reason]` spells it.
constexpr const char* describe(Truncation reason) {
    switch (reason) {
        case Truncation::none: return "whole";
        case Truncation::stack_copy_ended: return "stack copy ended";
        case Truncation::no_unwind_info: return "no unwind info";
        case Truncation::bad_unwind_info: return "bad unwind info";
        case Truncation::unknown_code: return "code outside any file";
        case Truncation::unreadable_stack: return "unreadable stack";
        case Truncation::unknown_register: return "register not known";
        case Truncation::too_deep: return "too deep";
        case Truncation::no_user_stack: return "no user stack";
    }
    return "unknown reason";
}

/// The most user frames that a recorded stack has.
constexpr std::uint32_t max_stack_depth = 8192;

}  // namespace mpisample::base
