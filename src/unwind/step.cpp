#include "unwind/step.hpp"

namespace mpisample::unwind {
namespace {

Value register_value(const Registers& registers, std::uint64_t number, std::uint64_t addend = 0) {
    if (!registers.has(number)) return {Status::unknown_register};
    return {Status::ok, registers.values[number] + addend};
}

/// One row applied to one frame's registers.
struct Evaluation {
    const FrameTables& tables;
    const Row& row;
    const Registers& callee;
    Memory memory;

    Value cfa() const {
        switch (row.cfa.kind) {
            case CfaRule::Kind::register_offset: return register_value(callee, row.cfa.base, row.cfa.offset);
            case CfaRule::Kind::expression: return evaluate(tables, row.cfa.expression, callee, memory, std::nullopt);
            default: return {Status::bad_info};
        }
    }

    bool is_in_memory(unsigned number) const {
        return row.kinds[number] == RuleKind::offset || row.kinds[number] == RuleKind::expression;
    }

    /// The register's value in the caller, or its address if is_in_memory().
    Value locate(unsigned number, std::uint64_t cfa) const {
        const std::uint64_t operand = row.operands[number];
        switch (row.kinds[number]) {
            case RuleKind::unspecified:
                if (number == sp_register) return {Status::ok, cfa};
                if ((callee_saved_mask >> number & 1U) == 0) return {Status::unknown_register};
                return register_value(callee, number);
            case RuleKind::same_value: return register_value(callee, number);
            case RuleKind::in_register: return register_value(callee, operand);
            case RuleKind::offset:
            case RuleKind::val_offset: return {Status::ok, cfa + operand};
            case RuleKind::expression:
            case RuleKind::val_expression: return evaluate(tables, operand, callee, memory, cfa);
            default: return {Status::unknown_register};
        }
    }

    /// For pc and sp. Unlike the other registers, failing to recover them ends the walk.
    Status recover_essential(unsigned number, std::uint64_t cfa, Registers& caller, std::uint64_t& slot) const {
        Value value = locate(number, cfa);
        if (value.status != Status::ok) return value.status;
        slot = is_in_memory(number) ? value.bits : 0;
        if (is_in_memory(number) && !memory.read(slot, value.bits)) return Status::unreadable;
        caller.set(number, value.bits);
        return Status::ok;
    }

    void recover_other(unsigned number, std::uint64_t cfa, Registers& caller) const {
        const Value value = locate(number, cfa);
        if (value.status != Status::ok) return caller.forget(number);
        if (!is_in_memory(number)) return caller.set(number, value.bits);
        restore_register(caller, number, value.bits, callee.sp(), (row.pushed >> number & 1U) != 0, memory);
    }
};

}  // namespace

Status step(const FrameTables& tables, const Row& row, Memory memory, Registers& registers,
            std::uint64_t& return_slot) {
    if (row.kinds[pc_register] == RuleKind::undefined) return Status::outermost;
    const Evaluation evaluation{tables, row, registers, memory};
    const Value cfa = evaluation.cfa();
    if (cfa.status != Status::ok) return cfa.status;

    Registers caller = registers;
    std::uint64_t sp_slot = 0;
    Status status = evaluation.recover_essential(pc_register, cfa.bits, caller, return_slot);
    if (status == Status::ok) status = evaluation.recover_essential(sp_register, cfa.bits, caller, sp_slot);
    if (status != Status::ok) return status;
    for (unsigned number = 0; number < register_count; ++number) {
        if (number != pc_register && number != sp_register) evaluation.recover_other(number, cfa.bits, caller);
    }
    registers = caller;
    return Status::ok;
}

}  // namespace mpisample::unwind
