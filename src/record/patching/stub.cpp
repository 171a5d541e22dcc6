#include "record/patching/stub.hpp"

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <map>
#include <utility>

#include "base/hash.hpp"

namespace mpisample::patch {
namespace {

class StubWriter {
public:
    StubWriter(Plan& plan, const Displacement& displacement)
        : plan_(plan), displacement_(displacement), entry_(displacement.instructions.front().address) {}

    void write(const StubHeader& header) {
        if (plan_.code.empty()) emit_value(std::uint64_t{0});
        align();
        const base::Bytes original = displacement_.original;
        plan_.sites.push_back({entry_, base::stable_hash(original.data(), original.size()),
                               static_cast<std::uint16_t>(original.size()), displacement_.instructions.size() == 1,
                               here()});
        write_entrance(header);
        for (const Instruction& instruction : displacement_.instructions) write_moved(instruction);

        const Instruction& last = displacement_.instructions.back();
        if (last.falls_through() && last.flow != Instruction::Flow::call) {
            mark(last.end());
            emit({0xe9});
            emit_module_distance(last.end());
        }
        for (const auto& [field, target] : inner_jumps_) set_distance(field, moved_.at(target));
        for (const auto& [field, value] : literals_) write_literal(field, value);
        align();
    }

private:
    void write_entrance(const StubHeader& header) {
        const std::uint32_t start = here();
        emit_value(header);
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
        if (std::ranges::count(displacement_.instructions, *instruction.target, &Instruction::address) != 0) {
            inner_jumps_.emplace_back(emit_field(), *instruction.target);
        } else {
            emit_module_distance(*instruction.target);
        }
    }

    /// The callee must see the original return address, which has unwind information and perhaps a landing pad.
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
        plan_.code[start + instruction.modrm_offset] ^= 0b110U << 3;  // From `call *` to `jmp *`.
    }

    void copy(const Instruction& instruction) {
        if (instruction.base == Instruction::Base::rip) {
            const std::uint64_t after_field = instruction.bytes.size() - instruction.displacement_offset - 4;
            plan_.fixups.push_back({instruction.rip_target() - after_field, here() + instruction.displacement_offset,
                                    Fixup::Kind::relative32});
        }
        plan_.code.insert(plan_.code.end(), instruction.bytes.begin(), instruction.bytes.end());
    }

    void write_literal(std::uint32_t field, std::uint64_t address) {
        set_distance(field, here());
        plan_.fixups.push_back({address, here(), Fixup::Kind::absolute64});
        emit_value(std::uint64_t{0});
    }

    std::uint32_t here() const { return static_cast<std::uint32_t>(plan_.code.size()); }
    void mark(std::uint64_t address, std::uint32_t pushed = 0) { plan_.marks.push_back({address, here(), pushed}); }
    void emit(std::initializer_list<std::uint8_t> bytes) { plan_.code.insert(plan_.code.end(), bytes); }

    void align() {
        constexpr std::uint8_t int3 = 0xcc;
        plan_.code.resize((plan_.code.size() + 15) / 16 * 16, int3);
    }

    template <typename Value>
    void emit_value(const Value& value) {
        plan_.code.resize(plan_.code.size() + sizeof value);
        std::memcpy(&plan_.code[plan_.code.size() - sizeof value], &value, sizeof value);
    }

    std::uint32_t emit_field() {
        emit_value(std::uint32_t{0});
        return here() - 4;
    }

    void emit_module_distance(std::uint64_t target) {
        plan_.fixups.push_back({target, emit_field(), Fixup::Kind::relative32});
    }

    void set_distance(std::uint32_t field, std::uint32_t target) {
        const std::uint32_t distance = target - (field + 4);
        std::memcpy(&plan_.code[field], &distance, sizeof distance);
    }

    Plan& plan_;
    const Displacement& displacement_;
    std::uint64_t entry_;
    std::map<std::uint64_t, std::uint32_t> moved_;
    std::vector<std::pair<std::uint32_t, std::uint64_t>> inner_jumps_;
    std::vector<std::pair<std::uint32_t, std::uint64_t>> literals_;
};

}  // namespace

void add_stub(Plan& plan, const StubHeader& header, const Displacement& displacement) {
    StubWriter(plan, displacement).write(header);
}

}  // namespace mpisample::patch
