#include "arch/effects.hpp"

#include <Zydis/Zydis.h>
#include <sys/syscall.h>

#include "arch/registers.hpp"

namespace mpisample::arch {
namespace {

constexpr std::uint8_t not_followed = register_count;
constexpr std::uint8_t frame_register = callee_saved[frame_pointer_index];

std::uint8_t number_of_whole(ZydisRegister name) {
    constexpr std::uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15 ? numbers[name - ZYDIS_REGISTER_RAX] : not_followed;
}

std::uint8_t register_in(const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of_whole(operand.reg.value) : not_followed;
}

/// The base register of a memory operand of the form base + constant. Otherwise not_followed.
std::uint8_t base_of(const ZydisDecodedOperand& operand) {
    const bool is_plain = operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.index == ZYDIS_REGISTER_NONE &&
                          operand.mem.segment != ZYDIS_REGISTER_FS && operand.mem.segment != ZYDIS_REGISTER_GS;
    return is_plain ? number_of_whole(operand.mem.base) : not_followed;
}

void add_move(Effects& effects, Move::Kind kind, std::uint8_t to, std::uint8_t from, std::int64_t offset,
              std::uint16_t size = 8) {
    if (effects.move_count < effects.moves.size())
        effects.moves[effects.move_count++] = {kind, to, from, size, static_cast<std::int32_t>(offset)};
}

void add_push(Effects& effects, std::uint8_t from) {
    add_move(effects, Move::Kind::store, sp_register, from, -8);
    add_move(effects, Move::Kind::copy, sp_register, sp_register, -8);
}

void add_pop(Effects& effects, std::uint8_t to) {
    add_move(effects, Move::Kind::load, to, sp_register, 0);
    if (to != sp_register) add_move(effects, Move::Kind::copy, sp_register, sp_register, 8);
}

/// Handles the instructions that build and tear down frames. Returns false for any other.
bool read_moves(const ZydisDecodedInstruction& decoded, const ZydisDecodedOperand* operands, Effects& effects) {
    using Kind = Move::Kind;
    if (decoded.operand_width != 64) return false;
    const ZydisDecodedOperand& first = operands[0];
    const ZydisDecodedOperand& second = operands[1];
    const std::uint8_t to = register_in(first);
    switch (decoded.mnemonic) {
        case ZYDIS_MNEMONIC_PUSH: add_push(effects, to); return true;
        case ZYDIS_MNEMONIC_PUSHFQ: add_push(effects, not_followed); return true;
        case ZYDIS_MNEMONIC_POPFQ: add_pop(effects, not_followed); return true;
        case ZYDIS_MNEMONIC_POP:
            if (to == not_followed) return false;
            add_pop(effects, to);
            return true;
        case ZYDIS_MNEMONIC_LEAVE:
            add_move(effects, Kind::copy, sp_register, frame_register, 0);
            add_pop(effects, frame_register);
            return true;
        case ZYDIS_MNEMONIC_ADD:
        case ZYDIS_MNEMONIC_SUB:
            if (to == not_followed || second.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return false;
            add_move(effects, Kind::copy, to, to,
                     decoded.mnemonic == ZYDIS_MNEMONIC_ADD ? second.imm.value.s : -second.imm.value.s);
            return true;
        case ZYDIS_MNEMONIC_LEA: add_move(effects, Kind::copy, to, base_of(second), second.mem.disp.value); return true;
        case ZYDIS_MNEMONIC_MOV:
            if (first.type == ZYDIS_OPERAND_TYPE_MEMORY) {
                add_move(effects, Kind::store, base_of(first), register_in(second), first.mem.disp.value);
            } else if (second.type == ZYDIS_OPERAND_TYPE_MEMORY) {
                add_move(effects, Kind::load, to, base_of(second), second.mem.disp.value);
            } else {
                add_move(effects, Kind::copy, to, register_in(second), 0);
            }
            return true;
        default: return false;
    }
}

void read_writes(std::span<const ZydisDecodedOperand> operands, Effects& effects) {
    for (const ZydisDecodedOperand& operand : operands) {
        if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
            const std::uint8_t number =
                number_of_whole(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value));
            if (number != not_followed) effects.spoiled |= 1U << number;
        } else if (base_of(operand) != not_followed) {
            add_move(effects, Move::Kind::store, base_of(operand), not_followed, operand.mem.disp.value,
                     operand.size / 8);
        }
    }
}

/// Whether this is `mov $number, %rax; syscall` for a call that never returns: rt_sigreturn, exit or exit_group.
bool is_last_system_call(std::span<const std::uint8_t> code, const Instruction& first) {
    const auto rest = code.subspan(first.bytes.size());
    const bool sets_number = code[0] == 0xb8 || (first.bytes.size() == 7 && code[1] == 0xc7 && code[2] == 0xc0);
    return sets_number && rest.size() >= 2 && rest[0] == 0x0f && rest[1] == 0x05 &&
           (first.immediate == SYS_rt_sigreturn || first.immediate == SYS_exit || first.immediate == SYS_exit_group);
}

}  // namespace

std::optional<Effects> decode_effects(std::span<const std::uint8_t> code, std::uint64_t address) {
    using Flow = Instruction::Flow;
    const std::optional<Instruction> instruction = decode(code, address);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!instruction || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded, operands)))
        return std::nullopt;

    Effects effects;
    effects.length = decoded.length;
    effects.flow = is_last_system_call(code, *instruction) ? Flow::stop : instruction->flow;
    effects.target = instruction->target;
    effects.is_padding = instruction->is_padding;
    effects.leaves = decoded.mnemonic == ZYDIS_MNEMONIC_RET
                         ? decoded.opcode == 0xc3
                         : effects.flow == Flow::jump && instruction->base == Instruction::Base::pc;
    if (effects.flow == Flow::next || effects.flow == Flow::branch) {
        if (!read_moves(decoded, operands, effects)) read_writes({operands, decoded.operand_count}, effects);
        if (decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL) effects.spoiled |= 1U << syscall_result_register;
    }
    return effects;
}

}  // namespace mpisample::arch
