// Decides which of a function's first instructions move to its stub, to make room for a jump.
//
// Whole instructions are taken until they cover the jump. That is safe only if each can be relocated, and if nothing
// that stays behind jumps into the overwritten bytes. So any entry from other code rules the function out. A loop that
// jumps back into those bytes is moved to the stub as a whole.

#include "record/patching/displacement.hpp"

#include <algorithm>

#include "arch/stub_code.hpp"

namespace mpisample::record::patching {
namespace {

class Displacer {
public:
    Displacer(const Function& function, const Findings& findings, base::Bytes code)
        : function_(function), findings_(findings), code_(code), end_(function.begin) {}

    Reason run(bool has_landing_pads) {
        if (!take_until(std::min(function_.end, function_.begin + arch::patch_length()))) return Reason::undecodable;
        if (!cover_padding()) return Reason::too_short;
        if (findings_.first_side_entry < end_) return Reason::jumped_into;
        if (!are_movable()) return Reason::unmovable_instruction;
        if (last_jump_back() <= end_) return jumps_are_aligned() ? Reason::none : Reason::jumped_into;

        // A loop comes back to the bytes that the jump overwrites, so the whole loop has to move. That is safe only
        // if every way into it is known.
        if (has_landing_pads || findings_.has_indirect_jump) return Reason::loop_at_start;
        for (std::uint64_t wanted = last_jump_back(); wanted > end_; wanted = last_jump_back()) {
            if (wanted - function_.begin > max_displaced || !take_until(wanted)) return Reason::loop_at_start;
        }
        const bool is_safe = findings_.first_side_entry >= end_ && are_movable() && jumps_are_aligned();
        return is_safe ? Reason::none : Reason::loop_at_start;
    }

    Displacement result() { return {Reason::none, std::move(instructions_), code_.first(end_ - function_.begin)}; }

private:
    std::optional<Instruction> next() const { return arch::decode(code_.subspan(end_ - function_.begin), end_); }

    bool take_until(std::uint64_t address) {
        while (end_ < address) {
            const std::optional<Instruction> instruction = next();
            if (!instruction) return false;
            instructions_.push_back(*instruction);
            end_ = instruction->end();
        }
        return true;
    }

    /// A function that is shorter than the jump can use the alignment padding after it, which is never executed.
    bool cover_padding() {
        while (end_ - function_.begin < arch::patch_length()) {
            const std::optional<Instruction> filler = next();
            if (!filler || !filler->is_padding || instructions_.back().falls_through()) return false;
            end_ = filler->end();
        }
        return true;
    }

    /// A displaced call returns into the original code, so it must be the last displaced instruction.
    bool are_movable() const {
        return std::ranges::all_of(instructions_, [&](const Instruction& instruction) {
            return instruction.is_movable && (instruction.flow != Instruction::Flow::call || instruction.end() == end_);
        });
    }

    std::uint64_t last_jump_back() const {
        std::uint64_t last = 0;
        for (const InnerJump& jump : findings_.early_jumps) {
            if (jump.target < end_) last = std::max(last, jump.source_end);
        }
        return last;
    }

    /// Hand-written code sometimes jumps over a prefix, into the middle of an instruction.
    bool jumps_are_aligned() const {
        return std::ranges::all_of(findings_.early_jumps, [&](const InnerJump& jump) {
            return jump.target >= end_ || std::ranges::count(instructions_, jump.target, &Instruction::address) != 0;
        });
    }

    const Function& function_;
    const Findings& findings_;
    base::Bytes code_;
    std::uint64_t end_;
    std::vector<Instruction> instructions_;
};

}  // namespace

Displacement displace(const Function& function, const Findings& findings, base::Bytes code, bool has_landing_pads) {
    Displacer displacer(function, findings, code);
    const Reason refusal = displacer.run(has_landing_pads);
    return refusal == Reason::none ? displacer.result() : Displacement{refusal, {}, {}};
}

}  // namespace mpisample::record::patching
