// Decodes what an A64 instruction does to the general registers and the stack. The encoding groups and their names are
// those of the Arm Architecture Reference Manual, section C4.1.

#include "arch/effects.hpp"

#include <sys/syscall.h>

#include "arch/aarch64/encoding.hpp"
#include "arch/registers.hpp"

namespace mpisample::arch {
namespace {

using aarch64::Word;

constexpr std::uint8_t not_followed = register_count;

/// For an operand in which register 31 is the zero register, not the stack pointer.
std::uint8_t general(std::uint8_t number) {
    return number == sp_register ? not_followed : number;
}

void spoil(Effects& effects, std::uint8_t number) {
    if (number != not_followed) effects.spoiled |= register_bit(number);
}

void add_move(Effects& effects, Move::Kind kind, std::uint8_t to, std::uint8_t from, std::int64_t offset,
              unsigned size = 8) {
    effects.moves.at(effects.move_count++) = {kind, to, from, static_cast<std::uint16_t>(size),
                                              static_cast<std::int32_t>(offset)};
}

void add_transfer(Effects& effects, Word word, bool loads, std::uint8_t value, std::int64_t offset, unsigned size) {
    const bool is_vector = word.bit(26);
    const std::uint8_t whole = is_vector || size != 8 ? not_followed : general(value);
    if (!loads) return add_move(effects, Move::Kind::store, word.rn(), whole, offset, size);
    if (whole != not_followed) return add_move(effects, Move::Kind::load, whole, word.rn(), offset);
    if (!is_vector) spoil(effects, general(value));
}

void read_pair(Word word, Effects& effects) {
    const unsigned size = word.bit(26) ? 4U << word.field(30, 2) : word.bit(31) ? 8 : 4;
    const std::int64_t offset = word.signed_field(15, 7) * size;
    const bool writes_back = word.bit(23), loads = word.bit(22);
    const std::int64_t first = writes_back && !word.bit(24) ? 0 : offset;
    const std::uint8_t second_value = word.field(10, 5);
    // A load that overwrites the base register has to come last, since the other one still needs the old base.
    const bool first_is_base = word.rd() == word.rn();
    if (!first_is_base) add_transfer(effects, word, loads, word.rd(), first, size);
    add_transfer(effects, word, loads, second_value, first + size, size);
    if (first_is_base) add_transfer(effects, word, loads, word.rd(), first, size);
    if (writes_back) add_move(effects, Move::Kind::copy, word.rn(), word.rn(), offset);
}

void read_single(Word word, Effects& effects) {
    const bool is_vector = word.bit(26);
    const unsigned size = is_vector && word.bit(23) ? 16 : 1U << word.field(30, 2);
    const bool loads = word.bit(22) || (!is_vector && word.bit(23));
    if (!word.bit(24) && word.bit(21)) {  // An index register, or an atomic operation.
        if (!is_vector && !word.is(0xffe00c00, 0xf8a00800) && (loads || !word.bit(11)))
            spoil(effects, general(word.rd()));
        return;
    }
    if (word.is(0xfec00000, 0xf8800000)) return;  // prfm
    if (word.bit(24))
        return add_transfer(effects, word, loads, word.rd(), std::int64_t{word.field(10, 12)} * size, size);
    const std::int64_t offset = word.signed_field(12, 9);
    add_transfer(effects, word, loads, word.rd(), word.field(10, 2) == 1 ? 0 : offset, size);
    if (word.bit(10)) add_move(effects, Move::Kind::copy, word.rn(), word.rn(), offset);
}

void read_load_or_store(Word word, Effects& effects) {
    if (word.is(0x38000000, 0x28000000)) return read_pair(word, effects);
    if (word.is(0x38000000, 0x38000000)) return read_single(word, effects);
    if (word.is(0xbe800000, 0x0c800000)) return spoil(effects, word.rn());  // Structures of vectors, post-indexed.
    if (word.bit(26)) return;
    spoil(effects, general(word.rd()));
    if (word.is(0x3b000000, 0x18000000)) return;  // A literal.
    // For exclusive and ordered accesses, and rarer kinds, assume that they overwrite every register they name.
    spoil(effects, general(word.rm()));
    spoil(effects, general(word.field(10, 5)));
    if (word.bit(28) && word.bit(10)) spoil(effects, word.rn());
}

void read_integer_operation(Word word, Effects& effects) {
    if (word.is(0xbf800000, 0x91000000)) {  // add or sub of a constant
        const auto constant = static_cast<std::int64_t>(word.constant() << (word.bit(22) ? 12 : 0));
        return add_move(effects, Move::Kind::copy, word.rd(), word.rn(), word.bit(30) ? -constant : constant);
    }
    if (word.is_move()) return add_move(effects, Move::Kind::copy, general(word.rd()), general(word.rm()), 0);
    if (word.is(0x1fe00000, 0x1a400000)) return;  // ccmp
    const bool may_write_sp = word.is(0x3f000000, 0x11000000) || word.is(0x3fe00000, 0x0b200000) ||
                              (word.is(0x1f800000, 0x12000000) && word.field(29, 2) != 3);
    spoil(effects, may_write_sp ? word.rd() : general(word.rd()));
}

bool vector_operation_writes_integer(Word word) {
    const unsigned conversion = word.field(16, 3);
    const bool to_vector = conversion == 2 || conversion == 3 || conversion == 7;
    return ((word.is(0x5f20fc00, 0x1e200000) || word.is(0x5f200000, 0x1e000000)) && !to_vector) ||
           word.is(0xbfe0ec00, 0x0e002c00) ||                                     // smov, umov
           word.is(0xff20e000, 0x0420e000) || word.is(0xfffff000, 0x04bf5000) ||  // cntd, incd, rdvl
           word.is(0xff3fc000, 0x25208000) || word.is(0xff38f800, 0x25288800) ||  // cntp, incp
           word.is(0xff2ee000, 0x0520a000);                                       // lasta, clasta
}

void read_operation(Word word, Effects& effects) {
    if (word.is(0x0a000000, 0x08000000)) return read_load_or_store(word, effects);
    if (word.is(0x1c000000, 0x10000000) || word.is(0x0e000000, 0x0a000000))
        return read_integer_operation(word, effects);
    if (word.is_system_call()) return spoil(effects, syscall_result_register);
    if (word.is(0xffa0f000, 0x04205000)) return spoil(effects, word.rd());  // addvl, addpl
    const bool reads_system_register = word.is(0xffe00000, 0xd5200000);
    if (reads_system_register || vector_operation_writes_integer(word)) spoil(effects, general(word.rd()));
}

bool is_last_system_call(std::span<const std::uint8_t> code) {
    const Word word = Word::at(code, 0);
    return Word::at(code, aarch64::instruction_size).is_system_call() &&
           (word.chooses_system_call(SYS_rt_sigreturn) || word.chooses_system_call(SYS_exit) ||
            word.chooses_system_call(SYS_exit_group));
}

}  // namespace

std::optional<Effects> decode_effects(std::span<const std::uint8_t> code, std::uint64_t address) {
    using Flow = Instruction::Flow;
    const std::optional<Instruction> instruction = decode(code, address);
    if (!instruction) return std::nullopt;
    const Word word = Word::at(code, 0);
    Effects effects;
    effects.length = aarch64::instruction_size;
    effects.flow = is_last_system_call(code) ? Flow::stop : instruction->flow;
    effects.target = instruction->target;
    effects.is_padding = instruction->is_padding;
    // A jump through x16 or x17 leaves the function: linkers and compilers reserve those for tail calls and veneers.
    // retaa and retab have 31 in the register field.
    if (word.jumps_by_register()) {
        effects.leaves = effects.flow == Flow::stop ? word.rn() >= return_column
                                                    : effects.flow == Flow::jump && (word.rn() & ~1U) == 16;
    }
    if (effects.flow == Flow::next) read_operation(word, effects);
    return effects;
}

}  // namespace mpisample::arch
