// Classifies A64 instructions by their encoding groups (Arm Architecture Reference Manual, C4.1). There is no
// disassembler, so an instruction's text is just its encoding in hex and the name of its group.

#include "arch/aarch64/operation.hpp"

#include <fmt/format.h>

#include "arch/aarch64/encoding.hpp"

namespace mpisample::arch::aarch64 {
namespace {

using Unit = Operation::Unit;

constexpr std::uint32_t register_bit(unsigned number) {
    return 1U << number;
}

const char* read_scalable(Word word, Operation& operation) {
    operation.bits = 128;
    operation.lanes = 2;
    operation.is_scalable = true;
    if (word.bit(31)) {
        (word.field(29, 3) == 7 ? operation.stores : operation.loads) = true;
        operation.unit = Unit::vector_move;
        operation.moves_floats = true;
        operation.address = register_bit(word.rn()) | register_bit(word.rm());
        return operation.stores ? "SVE store" : "SVE load";
    }
    if (word.is(0xff30f800, 0x0430e000)) operation.writes = operation.reads = register_bit(word.rd());  // incd
    const bool is_integer = word.is(0xff200000, 0x04000000) || word.is(0xff20e000, 0x04200000);
    if (word.field(29, 3) != 3 && !is_integer) return "SVE";
    operation.unit = Unit::vector;
    operation.divides = word.is(0xff3ee000, 0x650c8000) || word.is(0xff3fe000, 0x650da000);
    return "SVE arithmetic";
}

const char* read_transfer(Word word, Operation& operation) {
    const unsigned form = word.field(28, 2);
    const bool is_single = form == 3, is_pair = form == 2, is_literal = form == 1 && !word.bit(24);
    operation.moves_floats = word.bit(26);
    operation.loads = is_literal || word.bit(22) || (is_single && !operation.moves_floats && word.bit(23));
    operation.stores = !operation.loads;
    if (!is_literal) operation.address = register_bit(word.rn());
    if (word.is(0x3b200c00, 0x38200800)) operation.address |= register_bit(word.rm());
    const bool writes_back = is_single ? word.is(0x01200400, 0x00000400)
                                       : word.bit(23) && (is_pair || (form == 0 && operation.moves_floats));
    if (writes_back) operation.writes = register_bit(word.rn());
    if (operation.moves_floats)
        (operation.loads ? operation.float_writes : operation.float_reads) = register_bit(word.rd());
    if (!operation.moves_floats) {
        if (operation.loads)
            operation.writes |= register_bit(word.rd()) | (is_pair ? register_bit(word.field(10, 5)) : 0);
    } else if (is_single ? word.bit(23) : form == 0 ? !word.bit(24) && word.bit(30) : word.field(30, 2) == 2) {
        operation.unit = Unit::vector_move;
        operation.bits = 128;
    }
    return operation.loads ? "load" : "store";
}

const char* read_floating(Word word, Operation& operation) {
    const bool is_root = word.is(0xff3ffc00, 0x1e21c000);
    if (is_root || word.is(0x5f200c00, 0x1e200800) || word.is(0x5f000000, 0x1f000000)) {
        operation.unit = Unit::scalar_float;
        operation.divides = is_root || word.is(0x5f20fc00, 0x1e201800);
        const bool has_addend = word.bit(24);
        operation.float_writes = register_bit(word.rd());
        operation.float_reads = register_bit(word.rn()) | (is_root ? 0 : register_bit(word.rm())) |
                                (has_addend ? register_bit(word.field(10, 5)) : 0);
        return "scalar arithmetic";
    }
    const bool is_three_same = word.is(0x9f200400, 0x0e200400) && word.field(11, 5) != 3;  // 3 is logic, and mov.
    const bool is_vector_root = word.is(0xbfbffc00, 0x2ea1f800);
    const bool is_by_element = word.is(0x9f000400, 0x0f000000), is_widening = word.is(0x9f200c00, 0x0e200000);
    if (!is_three_same && !is_vector_root && !is_by_element && !is_widening) return "SIMD register";
    operation.unit = Unit::vector;
    operation.bits = word.bit(30) || is_widening ? 128 : 64;
    operation.lanes = word.bit(22) || operation.bits == 64 ? 2 : 4;
    operation.divides = is_vector_root || word.is(0xbfa0fc00, 0x2e20fc00);
    return "NEON arithmetic";
}

const char* read_group(Word word, Operation& operation) {
    if (word.is(0x1e000000, 0x04000000)) return read_scalable(word, operation);
    if (word.is(0x0a000000, 0x08000000)) return read_transfer(word, operation);
    if (word.is(0x0e000000, 0x0e000000)) return read_floating(word, operation);
    const bool has_two_registers = word.is(0x0e000000, 0x0a000000);
    if (!has_two_registers && !word.is(0x1c000000, 0x10000000)) {
        if (operation.flow == Instruction::Flow::next) return "system";
        return operation.flow == Instruction::Flow::call ? "call" : "branch";
    }
    // Register 31 is mostly the zero register here, as in a comparison.
    operation.writes = register_bit(word.rd()) & ~register_bit(31);
    operation.reads = register_bit(word.rn()) | (has_two_registers ? register_bit(word.rm()) : 0);
    operation.divides = word.is(0x7fe0f800, 0x1ac00800);
    return "integer";
}

}  // namespace

std::optional<Instruction> read_flow(std::span<const std::uint8_t> code, std::uint64_t address) {
    using Flow = Instruction::Flow;
    if (address % instruction_size != 0 || code.size() < instruction_size) return std::nullopt;
    const auto word = Word::at(code, 0);
    Instruction instruction;
    instruction.address = address;
    instruction.bytes = code.first(instruction_size);
    instruction.is_padding = word.is_nop() || word.bits == 0;
    if (word.is_jump() || word.is_call()) {
        instruction.flow = word.is_call() ? Flow::call : Flow::jump;
        instruction.target = word.target(address);
    } else if (word.is(0xff000000, 0x54000000) || word.is(0x7e000000, 0x34000000)) {  // b.cond, cbz, cbnz
        instruction.flow = Flow::branch;
        instruction.target = address + 4 * word.signed_field(5, 19);
    } else if (word.is(0x7e000000, 0x36000000)) {  // tbz, tbnz
        instruction.flow = Flow::branch;
        instruction.target = address + 4 * word.signed_field(5, 14);
    } else if (word.jumps_by_register()) {
        instruction.flow = word.bit(22) ? Flow::stop : word.bit(21) ? Flow::call : Flow::jump;
    } else if (word.is(0xffff0000, 0) || (word.is(0xff000000, 0xd4000000) && !word.is_system_call())) {  // udf, brk
        instruction.flow = Flow::stop;
    }
    return instruction;
}

std::optional<Operation> read_operation(std::span<const std::uint8_t> code, std::uint64_t address) {
    const std::optional<Instruction> instruction = read_flow(code, address);
    if (!instruction) return std::nullopt;
    Operation operation;
    operation.end = instruction->end();
    operation.flow = instruction->flow;
    operation.target = instruction->target;
    const Word word = Word::at(code, 0);
    const char* const group = read_group(word, operation);
    operation.text = fmt::format("{:08x}  {}{}", word.bits, group, operation.divides ? ": division" : "");
    if (operation.target) operation.text += fmt::format(" to {:#x}", *operation.target);
    return operation;
}

}  // namespace mpisample::arch::aarch64
