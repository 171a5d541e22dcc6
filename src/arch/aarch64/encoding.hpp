#pragma once

// The A64 instructions that several readers of code need (Arm Architecture Reference Manual, chapter C4).
// This compiles for any CPU.

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

namespace mpisample::arch::aarch64 {

constexpr std::size_t instruction_size = 4;

struct Word {
    std::uint32_t bits = 0;

    /// Outside the code this returns 0, which is permanently undefined.
    static Word at(std::span<const std::uint8_t> code, std::uint64_t position) {
        Word word;
        if (position <= code.size() && code.size() - position >= instruction_size)
            std::memcpy(&word.bits, code.data() + position, instruction_size);
        return word;
    }

    constexpr bool is(std::uint32_t mask, std::uint32_t value) const { return (bits & mask) == value; }
    constexpr bool bit(unsigned place) const { return (bits >> place & 1U) != 0; }
    constexpr std::uint32_t field(unsigned lowest, unsigned width) const {
        return bits >> lowest & ((1U << width) - 1);
    }
    constexpr std::int64_t signed_field(unsigned lowest, unsigned width) const {
        return static_cast<std::int32_t>(bits << (32 - lowest - width)) >> (32 - width);
    }

    constexpr std::uint8_t rd() const { return field(0, 5); }  ///< Also Rt.
    constexpr std::uint8_t rn() const { return field(5, 5); }
    constexpr std::uint8_t rm() const { return field(16, 5); }

    constexpr bool is_nop() const { return bits == 0xd503201f; }
    constexpr bool is_hint() const { return is(0xfffff01f, 0xd503201f); }  ///< Also bti and paciasp.
    constexpr bool is_system_call() const { return bits == 0xd4000001; }
    constexpr bool is_move() const { return is(0xffe0ffe0, 0xaa0003e0); }            ///< mov xd, xm
    constexpr bool is_jump() const { return is(0xfc000000, 0x14000000); }            ///< b
    constexpr bool is_call() const { return is(0xfc000000, 0x94000000); }            ///< bl
    constexpr bool jumps_by_register() const { return is(0xfe9f0000, 0xd61f0000); }  ///< br, blr or ret
    constexpr bool is_adrp() const { return is(0x9f000000, 0x90000000); }
    constexpr bool is_adr() const { return is(0x9f000000, 0x10000000); }
    constexpr bool adds_constant() const { return is(0xffc00000, 0x91000000); }  ///< add xd, xn, #constant()
    constexpr bool loads_word() const { return is(0xffc00000, 0xf9400000); }     ///< ldr xd, [xn, #word_offset()]
    constexpr bool stores_word() const { return is(0xffc00000, 0xf9000000); }    ///< str xd, [xn, #word_offset()]

    /// Loads and stores, those of scalable vectors, and dc zva.
    constexpr bool touches_memory() const {
        return is(0x0a000000, 0x08000000) || is(0x9e000000, 0x84000000) || is(0xffffffe0, 0xd50b7420);
    }

    constexpr std::uint64_t constant() const { return field(10, 12); }
    constexpr std::uint64_t word_offset() const { return 8 * constant(); }

    /// The target of b or bl.
    constexpr std::uint64_t target(std::uint64_t address) const { return address + 4 * signed_field(0, 26); }

    /// The address that adr or adrp computes.
    constexpr std::uint64_t relative_address(std::uint64_t address) const {
        const std::int64_t distance = signed_field(5, 19) * 4 + field(29, 2);
        return is_adrp() ? (address & ~std::uint64_t{0xfff}) + distance * 0x1000 : address + distance;
    }

    /// `mov x8, #number` or its 32-bit form.
    constexpr bool chooses_system_call(std::uint32_t number) const { return is(0x7fffffff, 0x52800008 | number << 5); }
};

/// A PLT stub is `[bti c;] adrp x16; ldr x17, [x16, #low]; add x16, x16, #low; [autia1716;] br x17`.
/// Returns the address of its GOT entry, if such a stub's adrp is at this position.
inline std::optional<std::uint64_t> plt_got_entry(std::span<const std::uint8_t> code, std::uint64_t position,
                                                  std::uint64_t address) {
    constexpr std::uint32_t br_x17 = 0xd61f0220;
    const auto word = [&](unsigned index) { return Word::at(code, position + index * instruction_size); };
    const bool is_stub = word(0).is_adrp() && word(0).rd() == 16 && word(1).is(0xffc003ff, 0xf9400211) &&
                         word(2).is(0xffc003ff, 0x91000210) && word(word(3).is_hint() ? 4 : 3).bits == br_x17;
    return is_stub ? std::optional(word(0).relative_address(address) + word(1).word_offset()) : std::nullopt;
}

/// Calls use(position, word) for each add, ldr and str that may supply the low 12 bits for the adrp at `position`.
/// Compilers schedule the two apart, so this scans forward until the register is overwritten or control leaves.
template <typename Use>
void for_each_page_use(std::span<const std::uint8_t> code, std::uint64_t position, Use use) {
    constexpr unsigned farthest = 48, first_callee_saved = 19;
    const unsigned page = Word::at(code, position).rd();
    for (unsigned count = 0; count < farthest; ++count) {
        const Word word = Word::at(code, position += instruction_size);
        const bool writes = word.adds_constant() || word.loads_word();
        if ((writes || word.stores_word()) && word.rn() == page) use(position, word);
        if ((writes || word.is_adrp() || word.is_move()) && word.rd() == page) return;
        if (word.is_jump() || (word.jumps_by_register() && !word.bit(21))) return;
        if ((word.is_call() || word.jumps_by_register()) && page < first_callee_saved) return;
    }
}

}  // namespace mpisample::arch::aarch64
