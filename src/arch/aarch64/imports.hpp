#pragma once

#include <elf.h>

#include <cstdint>
#include <span>

#include "arch/aarch64/encoding.hpp"

namespace mpisample::arch {

constexpr std::uint32_t call_slot_relocation = R_AARCH64_JUMP_SLOT;
constexpr std::uint32_t address_slot_relocation = R_AARCH64_GLOB_DAT;

/// Whether the register that is loaded at `position` is next used to call or jump, and is dead afterwards.
inline bool is_loaded_for_call(std::span<const std::uint8_t> code, std::uint64_t position) {
    using aarch64::Word;
    constexpr unsigned farthest = 16, first_free = 1, first_callee_saved = 19;
    unsigned target = Word::at(code, position).rd();
    for (unsigned count = 0; count < farthest && target < first_callee_saved; ++count) {
        const Word word = Word::at(code, position += aarch64::instruction_size);
        if (word.jumps_by_register()) return word.rn() == target && target >= first_free;
        if (word.is_move() && word.rm() == target && word.rd() == 16) {
            target = 16;  // A tail call goes through x16.
        } else if (word.rd() == target || (word.is_move() && word.rm() == target) || word.is_call() || word.is_jump()) {
            break;
        }
    }
    return false;
}

/// A slot is read by `adrp xn, page; ldr xt, [xn, #rest]`. With -fpic the page is that of the first 32 KB of slots.
template <typename Use>
void find_slot_uses(std::span<const std::uint8_t> code, std::uintptr_t lowest, std::uintptr_t highest, Use use) {
    using aarch64::Word;
    constexpr std::uintptr_t reach = 32 << 10;
    const auto start = reinterpret_cast<std::uintptr_t>(code.data());
    for (std::size_t at = -start % aarch64::instruction_size; at < code.size(); at += aarch64::instruction_size) {
        const Word first = Word::at(code, at);
        if (!first.is_adrp()) continue;
        const std::uintptr_t page = first.relative_address(start + at);
        if (page > highest || page + reach <= lowest) continue;
        aarch64::for_each_page_use(code, at, [&](std::uint64_t position, Word word) {
            const std::uintptr_t slot = page + word.word_offset();
            if (word.loads_word() && slot >= lowest && slot <= highest) use(slot, is_loaded_for_call(code, position));
        });
    }
}

}  // namespace mpisample::arch
