#include "arch/instruction.hpp"

#include <Zydis/Zydis.h>

namespace mpisample::arch {
namespace {

/// Operands are never decoded: the raw fields say enough, at a third of the cost.
ZydisDecoder minimal_decoder() {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return decoder;
}

void read_memory_operand(const ZydisDecodedInstruction& decoded, Instruction& instruction) {
    using Base = Instruction::Base;
    const auto& raw = decoded.raw;
    if ((decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) == 0) return;
    instruction.operand_offset = raw.modrm.offset;
    if (raw.modrm.mod == 3) return;
    instruction.displacement = raw.disp.value;
    instruction.displacement_offset = raw.disp.offset;

    const bool has_sib = raw.modrm.rm == 4;
    const unsigned base = has_sib ? raw.sib.base : raw.modrm.rm;
    bool is_high_register = raw.rex.B != 0;
    if (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) is_high_register = raw.vex.B == 0;
    if (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) is_high_register = raw.evex.B == 0;
    instruction.is_indexed = has_sib && (raw.sib.index != 4 || raw.rex.X != 0);
    if (raw.modrm.mod == 0 && base == 5) {
        instruction.base = has_sib ? Base::absolute : Base::pc;
    } else if (!is_high_register && (base == 4 || base == 5)) {
        instruction.base = base == 4 ? Base::sp : Base::frame_pointer;
    } else {
        instruction.base = Base::other;
    }
}

void read_flow(const ZydisDecodedInstruction& decoded, Instruction& instruction) {
    using Flow = Instruction::Flow;
    const auto& immediate = decoded.raw.imm[0];
    if (immediate.is_relative) {
        instruction.target = instruction.end() + immediate.value.u;
    } else if (immediate.size >= 32) {
        instruction.immediate = immediate.value.u;
    }
    switch (decoded.mnemonic) {
        case ZYDIS_MNEMONIC_CALL:
            instruction.flow = Flow::call;
            // In a stub the call becomes a push and a jump, and the push would shift an operand that is relative to
            // rsp.
            instruction.is_movable =
                instruction.target || (decoded.raw.modrm.reg == 2 && instruction.base != Instruction::Base::sp);
            return;
        case ZYDIS_MNEMONIC_JMP: instruction.flow = Flow::jump; return;
        case ZYDIS_MNEMONIC_INT3: instruction.is_padding = true; [[fallthrough]];
        case ZYDIS_MNEMONIC_RET:
        case ZYDIS_MNEMONIC_UD2:
        case ZYDIS_MNEMONIC_HLT: instruction.flow = Flow::stop; return;
        case ZYDIS_MNEMONIC_NOP: instruction.is_padding = true; return;
        // A thread may be asleep in it while the jump is written.
        case ZYDIS_MNEMONIC_SYSCALL: instruction.is_movable = false; return;
        default: break;
    }
    if (!instruction.target) return;
    instruction.flow = Flow::branch;
    instruction.condition = decoded.opcode & 0x0fU;
    // loop, jrcxz and xbegin are not Jcc instructions, and cannot be rewritten as one with a 32-bit displacement.
    instruction.is_movable = (decoded.opcode & 0xf0U) == 0x70 || (decoded.opcode & 0xf0U) == 0x80;
}

}  // namespace

const char* obstacle_to_patching() {
    return nullptr;
}

bool has_special_convention(std::string_view symbol) {
    return symbol.starts_with("__x86_indirect_thunk") || symbol == "__x86_return_thunk" ||
           symbol.starts_with("__llvm_retpoline");
}

std::optional<Instruction> decode(std::span<const std::uint8_t> code, std::uint64_t address) {
    static const ZydisDecoder decoder = minimal_decoder();
    ZydisDecodedInstruction decoded;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &decoded))) {
        return std::nullopt;
    }
    Instruction instruction;
    instruction.address = address;
    instruction.bytes = code.first(decoded.length);
    read_memory_operand(decoded, instruction);
    read_flow(decoded, instruction);
    instruction.takes_address = decoded.mnemonic == ZYDIS_MNEMONIC_LEA;
    if (decoded.mnemonic == ZYDIS_MNEMONIC_POP && instruction.base == Instruction::Base::no_memory) {
        instruction.base = Instruction::Base::sp;
        instruction.loads_word = true;
    } else {
        instruction.loads_word =
            decoded.mnemonic == ZYDIS_MNEMONIC_MOV && decoded.opcode == 0x8b && decoded.operand_width == 64;
    }
    return instruction;
}

}  // namespace mpisample::arch
