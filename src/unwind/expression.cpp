// The stack machine of DWARF expressions (DWARF 5, section 2.5), as far as call-frame rules may use it.

#include <dwarf.h>

#include <utility>

#include "base/byte_reader.hpp"
#include "unwind/step.hpp"

namespace mpisample::unwind {
namespace {

std::optional<std::uint64_t> apply_binary(std::uint8_t opcode, std::uint64_t left, std::uint64_t right) {
    const auto signed_left = static_cast<std::int64_t>(left);
    const auto signed_right = static_cast<std::int64_t>(right);
    switch (opcode) {
        case DW_OP_and: return left & right;
        case DW_OP_or: return left | right;
        case DW_OP_xor: return left ^ right;
        case DW_OP_plus: return left + right;
        case DW_OP_minus: return left - right;
        case DW_OP_mul: return left * right;
        case DW_OP_div:
            if (right == 0) return std::nullopt;
            return signed_right == -1 ? -left : static_cast<std::uint64_t>(signed_left / signed_right);
        case DW_OP_mod: return right == 0 ? std::nullopt : std::optional(left % right);
        case DW_OP_shl: return right < 64 ? left << right : 0;
        case DW_OP_shr: return right < 64 ? left >> right : 0;
        case DW_OP_shra: return signed_left >> (right < 64 ? right : 63);
        case DW_OP_eq: return left == right;
        case DW_OP_ne: return left != right;
        case DW_OP_lt: return signed_left < signed_right;
        case DW_OP_le: return signed_left <= signed_right;
        case DW_OP_gt: return signed_left > signed_right;
        case DW_OP_ge: return signed_left >= signed_right;
        default: return std::nullopt;
    }
}

class StackMachine {
public:
    StackMachine(std::span<const std::uint8_t> program, const Registers& registers, Memory memory)
        : reader_(program), registers_(registers), memory_(memory) {}

    Value run(std::optional<std::uint64_t> first) {
        constexpr int most_operations = 256;  // Branches can loop.
        if (first) push(*first);
        for (int count = 0; reader_.remaining() > 0 && status_ == Status::ok; ++count) {
            if (count == most_operations) return {Status::bad_info};
            execute(reader_.read<std::uint8_t>());
        }
        const std::uint64_t result = pop();
        if (!reader_.ok()) fail(Status::bad_info);
        return {status_, result};
    }

private:
    void execute(std::uint8_t opcode) {
        if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) return push(opcode - DW_OP_lit0);
        if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) return push_register(opcode - DW_OP_breg0);
        switch (opcode) {
            case DW_OP_nop: return;
            case DW_OP_bregx: return push_register(reader_.uleb128());
            case DW_OP_const1u: return push(reader_.read<std::uint8_t>());
            case DW_OP_const1s: return push(static_cast<std::uint64_t>(reader_.read<std::int8_t>()));
            case DW_OP_const2u: return push(reader_.read<std::uint16_t>());
            case DW_OP_const2s: return push(reader_.read<std::int16_t>());
            case DW_OP_const4u: return push(reader_.read<std::uint32_t>());
            case DW_OP_const4s: return push(reader_.read<std::int32_t>());
            case DW_OP_const8u:
            case DW_OP_const8s: return push(reader_.read<std::uint64_t>());
            case DW_OP_constu: return push(reader_.uleb128());
            case DW_OP_consts: return push(reader_.sleb128());

            case DW_OP_dup: return push(below_top(0));
            case DW_OP_over: return push(below_top(1));
            case DW_OP_pick: return push(below_top(reader_.read<std::uint8_t>()));
            case DW_OP_drop: pop(); return;
            case DW_OP_swap: return std::swap(below_top(0), below_top(1));
            case DW_OP_rot: std::swap(below_top(0), below_top(1)); return std::swap(below_top(1), below_top(2));

            case DW_OP_deref: return load(8);
            case DW_OP_deref_size: return load(reader_.read<std::uint8_t>());
            case DW_OP_neg: return push(-pop());
            case DW_OP_not: return push(~pop());
            case DW_OP_abs: return push(static_cast<std::int64_t>(below_top(0)) < 0 ? -pop() : pop());
            case DW_OP_plus_uconst: return push(pop() + reader_.uleb128());
            case DW_OP_skip: return branch(true);
            case DW_OP_bra: return branch(pop() != 0);
            default: return combine(opcode);
        }
    }

    void fail(Status status) {
        if (status_ == Status::ok) status_ = status;
    }

    void push(std::uint64_t value) {
        if (size_ == stack_.size()) return fail(Status::bad_info);
        stack_[size_++] = value;
    }

    std::uint64_t& below_top(std::size_t distance) {
        if (distance < size_) return stack_[size_ - 1 - distance];
        fail(Status::bad_info);
        return stack_[0];
    }

    std::uint64_t pop() {
        const std::uint64_t value = below_top(0);
        if (size_ > 0) --size_;
        return value;
    }

    void push_register(std::uint64_t number) {
        const auto value = registers_.has(number) ? registers_.values[number] : arch::constant_register(number);
        if (!value) return fail(Status::unknown_register);
        push(*value + reader_.sleb128());
    }

    void load(unsigned size) {
        const std::uint64_t address = pop();
        if (size == 0 || size > 8 || status_ != Status::ok) return fail(Status::bad_info);
        std::uint64_t value = 0;
        if (!memory_.read(address, value)) return fail(Status::unreadable);
        push(value & ~std::uint64_t{0} >> (64 - 8 * size));
    }

    void branch(bool taken) {
        const auto distance = reader_.read<std::int16_t>();
        if (taken) reader_.seek(reader_.position() + distance);
    }

    void combine(std::uint8_t opcode) {
        const std::uint64_t right = pop();
        const std::optional<std::uint64_t> result = apply_binary(opcode, pop(), right);
        if (!result) return fail(Status::bad_info);
        push(*result);
    }

    base::ByteReader reader_;
    const Registers& registers_;
    Memory memory_;
    std::array<std::uint64_t, 16> stack_{};
    std::size_t size_ = 0;
    Status status_ = Status::ok;
};

}  // namespace

Value evaluate(const FrameTables& tables, std::uint64_t position, const Registers& registers, Memory memory,
               std::optional<std::uint64_t> first) {
    base::ByteReader reader(tables.segment);
    reader.seek(position);
    const auto program = reader.take(reader.uleb128());
    if (!reader.ok()) return {Status::bad_info};
    return StackMachine(program, registers, memory).run(first);
}

}  // namespace mpisample::unwind
