#include "arch/stub_code.hpp"

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <map>
#include <utility>

#include "arch/x86_64/hooks.hpp"

namespace mpisample::arch {
namespace {

class StubWriter {
public:
    StubWriter(StubCode& stubs, std::span<const Instruction> displaced)
        : stubs_(stubs), displaced_(displaced), entry_(displaced.front().address) {}

    std::uint32_t write(StubHeaderBytes header) {
        if (stubs_.code.empty()) emit_value(std::uint64_t{0});
        align();
        const std::uint32_t start = here();
        write_entrance(header);
        for (const Instruction& instruction : displaced_) write_moved(instruction);

        const Instruction& last = displaced_.back();
        if (last.falls_through() && last.flow != Instruction::Flow::call) {
            mark(last.end());
            emit({0xe9});
            emit_module_distance(last.end());
        }
        for (const auto& [field, target] : inner_jumps_) set_distance(field, moved_.at(target));
        for (const auto& [field, value] : literals_) write_literal(field, value);
        align();
        return start;
    }

private:
    /// mpisample_enter relies on the stub's body starting exactly 32 bytes after the start of the header.
    void write_entrance(StubHeaderBytes header) {
        const std::uint32_t start = here();
        stubs_.code.insert(stubs_.code.end(), header.begin(), header.end());
        mark(entry_);
        emit({0x50});  // push %rax
        mark(entry_, 8);
        emit({0x48, 0x8d, 0x05});  // lea header(%rip), %rax
        set_distance(emit_field(), start);
        emit({0xff, 0x25});  // jmp *entry_point(%rip)
        set_distance(emit_field(), 0);
        align();
    }

    void write_moved(const Instruction& instruction) {
        moved_[instruction.address] = here();
        mark(instruction.address);
        if (instruction.flow == Instruction::Flow::call) return write_call(instruction);
        if (!instruction.target) return copy(instruction);

        if (instruction.flow == Instruction::Flow::jump) {
            emit({0xe9});
        } else {
            emit({0x0f, static_cast<std::uint8_t>(0x80U | instruction.condition)});
        }
        if (std::ranges::count(displaced_, *instruction.target, &Instruction::address) != 0) {
            inner_jumps_.emplace_back(emit_field(), *instruction.target);
        } else {
            emit_module_distance(*instruction.target);
        }
    }

    /// A displaced call becomes a push of the original return address and a jump. The callee must see that address,
    /// since only it has unwind information and perhaps a landing pad.
    void write_call(const Instruction& instruction) {
        emit({0xff, 0x35});  // push literal(%rip)
        literals_.emplace_back(emit_field(), instruction.end());
        mark(instruction.address, 8);
        if (instruction.target) {
            emit({0xe9});
            return emit_module_distance(*instruction.target);
        }
        const std::uint32_t start = here();
        copy(instruction);
        stubs_.code[start + instruction.operand_offset] ^= 0b110U << 3;  // From `call *` to `jmp *`.
    }

    void copy(const Instruction& instruction) {
        if (instruction.base == Instruction::Base::pc) {
            const std::uint64_t after_field = instruction.bytes.size() - instruction.displacement_offset - 4;
            stubs_.fixups.push_back({instruction.relative_operand() - after_field,
                                     here() + instruction.displacement_offset, Fixup::Kind::relative32});
        }
        stubs_.code.insert(stubs_.code.end(), instruction.bytes.begin(), instruction.bytes.end());
    }

    void write_literal(std::uint32_t field, std::uint64_t address) {
        set_distance(field, here());
        stubs_.fixups.push_back({address, here(), Fixup::Kind::absolute64});
        emit_value(std::uint64_t{0});
    }

    std::uint32_t here() const { return static_cast<std::uint32_t>(stubs_.code.size()); }
    void mark(std::uint64_t address, std::uint32_t pushed = 0) { stubs_.marks.push_back({address, here(), pushed}); }
    void emit(std::initializer_list<std::uint8_t> bytes) { stubs_.code.insert(stubs_.code.end(), bytes); }

    void align() {
        constexpr std::uint8_t int3 = 0xcc;
        stubs_.code.resize((stubs_.code.size() + 15) / 16 * 16, int3);
    }

    template <typename Value>
    void emit_value(const Value& value) {
        stubs_.code.resize(stubs_.code.size() + sizeof value);
        std::memcpy(&stubs_.code[stubs_.code.size() - sizeof value], &value, sizeof value);
    }

    std::uint32_t emit_field() {
        emit_value(std::uint32_t{0});
        return here() - 4;
    }

    void emit_module_distance(std::uint64_t target) {
        stubs_.fixups.push_back({target, emit_field(), Fixup::Kind::relative32});
    }

    void set_distance(std::uint32_t field, std::uint32_t target) {
        const std::uint32_t distance = target - (field + 4);
        std::memcpy(&stubs_.code[field], &distance, sizeof distance);
    }

    StubCode& stubs_;
    std::span<const Instruction> displaced_;
    std::uint64_t entry_;
    std::map<std::uint64_t, std::uint32_t> moved_;
    std::vector<std::pair<std::uint32_t, std::uint64_t>> inner_jumps_;
    std::vector<std::pair<std::uint32_t, std::uint64_t>> literals_;
};

}  // namespace

std::size_t patch_length() {
    return jump_length;
}

std::uint32_t append_stub(StubCode& stubs, StubHeaderBytes header, std::span<const Instruction> displaced) {
    return StubWriter(stubs, displaced).write(header);
}

}  // namespace mpisample::arch
