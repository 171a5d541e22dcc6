#include "arch/x86_64/operation.hpp"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>
#include <bit>

namespace mpisample::arch::x86_64 {
namespace {

using Operands = std::span<const ZydisDecodedOperand>;
using Unit = Operation::Unit;

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

std::uint32_t general_register_bit(ZydisRegister part) {
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? 1U << ZydisRegisterGetId(whole) : 0;
}

/// 0 for any other register.
std::uint16_t vector_register_bits(ZydisRegister which) {
    const ZydisRegisterClass kind = ZydisRegisterGetClass(which);
    const bool is_vector = kind == ZYDIS_REGCLASS_XMM || kind == ZYDIS_REGCLASS_YMM || kind == ZYDIS_REGCLASS_ZMM;
    return is_vector ? ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, which) : 0;
}

/// Returns how many bits the instruction moves to or from memory.
unsigned read_operands(Operands operands, Operation& operation) {
    unsigned memory_bits = 0;
    for (const ZydisDecodedOperand& operand : operands) {
        const bool is_read = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
        const bool is_written = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
            if (is_read) operation.reads |= general_register_bit(operand.reg.value);
            if (is_written) operation.writes |= general_register_bit(operand.reg.value);
            const std::uint16_t bits = vector_register_bits(operand.reg.value);
            operation.bits = std::max(operation.bits, bits);
            if (bits != 0 && is_read) operation.float_reads |= 1U << ZydisRegisterGetId(operand.reg.value);
            if (bits != 0 && is_written) operation.float_writes |= 1U << ZydisRegisterGetId(operand.reg.value);
        } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
            const std::uint32_t registers =
                general_register_bit(operand.mem.base) | general_register_bit(operand.mem.index);
            (operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN ? operation.reads : operation.address) |= registers;
            operation.loads |= is_read;
            operation.stores |= is_written;
            operation.offset = operand.mem.disp.value;
            memory_bits = operand.size;
        }
    }
    return memory_bits;
}

// Scalar code also uses whole vector registers to copy, clear, convert and negate a number. So only arithmetic shows
// whether code is vectorised.
void read_unit(std::string_view name, unsigned memory_bits, Operation& operation) {
    if (operation.bits == 0) {
        if (starts_with_any(name, {"fadd", "fsub", "fmul", "fdiv", "fsqrt"})) operation.unit = Unit::scalar_float;
        return;
    }
    operation.moves_floats = operation.loads || operation.stores;
    const bool is_integer = name.starts_with('p');
    const std::string_view stem = name.substr(is_integer ? 1 : 0);
    if (starts_with_any(stem, {"mov",     "lddqu", "broadcast", "maskmov", "gather", "scatter", "and",  "or",   "xor",
                               "ternlog", "unpck", "shuf",      "perm",    "erm",    "blend",   "ins",  "extr", "align",
                               "ack",     "cvt",   "comis",     "ucomis",  "test",   "srldq",   "slldq"})) {
        if (memory_bits >= 128 && starts_with_any(stem, {"mov", "and", "or", "xor", "ternlog"}))
            operation.unit = Unit::vector_move;
        // XORing a register with itself, or loading over it, does not depend on its old value.
        if ((stem.starts_with("xor") && memory_bits == 0 && std::has_single_bit(operation.float_reads)) ||
            ((name == "movsd" || name == "movss") && operation.loads))
            operation.float_reads = 0;
    } else if (!is_integer && (name.ends_with("ss") || name.ends_with("sd") || name.ends_with("sh"))) {
        operation.unit = Unit::scalar_float;
    } else {
        operation.unit = Unit::vector;
        operation.lanes = operation.bits / (name.ends_with("pd") || name.ends_with('q') ? 64 : 32);
    }
}

std::string spell(const ZydisDecodedInstruction& decoded, Operands operands, std::uint64_t address) {
    static const ZydisFormatter formatter = [] {
        ZydisFormatter made;
        ZydisFormatterInit(&made, ZYDIS_FORMATTER_STYLE_ATT);
        ZydisFormatterSetProperty(&made, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
        for (const auto padding : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                   ZYDIS_FORMATTER_PROP_IMM_PADDING})
            ZydisFormatterSetProperty(&made, padding, ZYDIS_PADDING_DISABLED);
        return made;
    }();
    std::array<char, 256> text{};
    ZydisFormatterFormatInstruction(&formatter, &decoded, operands.data(), decoded.operand_count_visible, text.data(),
                                    text.size(), address, nullptr);
    return text.data();
}

}  // namespace

std::optional<Operation> read_operation(std::span<const std::uint8_t> code, std::uint64_t address) {
    const std::optional<Instruction> instruction = decode(code, address);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction decoded;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all{};
    if (!instruction || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded, all.data())))
        return std::nullopt;

    Operation operation;
    operation.end = instruction->end();
    operation.flow = instruction->flow;
    operation.target = instruction->target;
    operation.text = spell(decoded, all, address);
    std::string_view name = ZydisMnemonicGetString(decoded.mnemonic);
    if (instruction->is_padding || name.starts_with("prefetch")) return operation;
    if (name.starts_with('v')) name.remove_prefix(1);
    operation.divides = starts_with_any(name, {"div", "idiv", "sqrt", "fdiv", "fsqrt"});
    read_unit(name, read_operands(Operands(all).first(decoded.operand_count_visible), operation), operation);
    return operation;
}

}  // namespace mpisample::arch::x86_64
