// Only the flow of control is decoded, which is what deriving unwind rules needs.

#include "arch/instruction.hpp"

#include "arch/aarch64/encoding.hpp"

namespace mpisample::arch {

std::optional<Instruction> decode(std::span<const std::uint8_t> code, std::uint64_t address) {
    using Flow = Instruction::Flow;
    if (address % aarch64::instruction_size != 0 || code.size() < aarch64::instruction_size) return std::nullopt;
    const auto word = aarch64::Word::at(code, 0);
    Instruction instruction;
    instruction.address = address;
    instruction.bytes = code.first(aarch64::instruction_size);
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

}  // namespace mpisample::arch
