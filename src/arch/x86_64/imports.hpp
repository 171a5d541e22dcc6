#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <span>

namespace mpisample::arch {

constexpr std::uint32_t call_slot_relocation = R_X86_64_JUMP_SLOT;
constexpr std::uint32_t address_slot_relocation = R_X86_64_GLOB_DAT;

/// An instruction names a slot by a ModRM byte of 00 REGISTER 101 and its distance. ff 15 calls, and ff 25 jumps.
template <typename Use>
void find_slot_uses(std::span<const std::uint8_t> code, std::uintptr_t lowest, std::uintptr_t highest, Use use) {
    std::int32_t distance = 0;
    for (std::size_t at = 2; at + sizeof distance <= code.size(); ++at) {
        std::memcpy(&distance, &code[at], sizeof distance);
        const std::uintptr_t slot = reinterpret_cast<std::uintptr_t>(&code[at]) + sizeof distance + distance;
        if (slot - lowest > highest - lowest || (code[at - 1] & 0xc7) != 0x05) continue;
        use(slot, code[at - 2] == 0xff && (code[at - 1] == 0x15 || code[at - 1] == 0x25));
    }
}

}  // namespace mpisample::arch
