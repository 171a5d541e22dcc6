#include "derive/rule_writer.hpp"

#include <dwarf.h>

#include <algorithm>

namespace mpisample::derive {
namespace {

using Program = std::vector<std::uint8_t>;

/// One row, as call-frame instructions: one for the CFA, one for each callee-saved register, and one for the return
/// address.
using RowProgram = std::array<Program, 2 + arch::callee_saved.size()>;

void append_signed(Program& program, std::int64_t number) {
    for (; number < -64 || number > 63; number >>= 7) program.push_back((number & 0x7f) | 0x80);
    program.push_back(number & 0x7f);
}

Program with_operand(Program program, std::int64_t number) {
    append_signed(program, number);
    return program;
}

void append_expression(Program& program, const Program& expression) {
    program.push_back(static_cast<std::uint8_t>(expression.size()));
    program.insert(program.end(), expression.begin(), expression.end());
}

std::int64_t from_cfa(Term term) {
    return term.offset + arch::return_address_offset;
}

class RowWriter {
public:
    RowWriter(const FrameState& state, std::uint64_t frame_registers)
        : state_(state), frame_registers_(frame_registers) {}

    std::optional<RowProgram> write() const {
        RowProgram row;
        row[0] = cfa();
        if (row[0].empty() || !state_.has_return_address()) return std::nullopt;
        for (std::size_t i = 0; i < arch::callee_saved.size(); ++i) row[i + 1] = saved(arch::callee_saved[i]);
        row.back() = saved(arch::return_column);
        return row.back()[0] != DW_CFA_undefined ? std::optional(row) : std::nullopt;
    }

private:
    /// A register whose value has this origin. It prefers the function's own frame pointer, then the stack pointer,
    /// then the registers that survive a call.
    std::optional<std::uint8_t> register_from(std::uint32_t origin) const {
        for (const std::uint64_t mask : {frame_registers_ & arch::callee_saved_mask,
                                         arch::register_bit(arch::sp_register), arch::callee_saved_mask, UINT64_MAX}) {
            for (std::uint8_t number = 0; number < arch::register_count; ++number) {
                if ((mask >> number & 1U) != 0 && state_.registers[number].origin == origin) return number;
            }
        }
        return std::nullopt;
    }

    /// A DWARF expression for this address. Empty if no register has the same origin.
    Program address_of(Term place) const {
        const auto base = register_from(place.origin);
        if (!base) return {};
        return with_operand({static_cast<std::uint8_t>(DW_OP_breg0 + *base)},
                            std::int64_t{place.offset} - state_.registers[*base].offset);
    }

    Program cfa() const {
        const auto base = register_from(Term::at_entry(arch::sp_register).origin);
        const bool outlasts_calls =
            base && (*base == arch::sp_register || (arch::callee_saved_mask >> *base & 1U) != 0);
        for (const FrameState::Word& word : state_.words) {
            if (outlasts_calls || !word.value.counts_from_entry_sp() || word.place.counts_from_entry_sp()) continue;
            Program expression = address_of(word.place);
            if (expression.empty()) continue;
            expression.push_back(DW_OP_deref);
            expression.push_back(DW_OP_consts);
            append_signed(expression, -from_cfa(word.value));
            expression.push_back(DW_OP_plus);
            Program program{DW_CFA_def_cfa_expression};
            append_expression(program, expression);
            return program;
        }
        return base ? with_operand({DW_CFA_def_cfa_sf, *base}, -from_cfa(state_.registers[*base])) : Program();
    }

    /// The rule for a register. A copy on the stack is preferred, since a sleeping thread's registers are not known.
    Program saved(std::uint8_t number) const {
        const Term wanted = Term::at_entry(number);
        for (const FrameState::Word& word : state_.words) {
            if (word.value != wanted) continue;
            if (word.place.counts_from_entry_sp())
                return with_operand({DW_CFA_offset_extended_sf, number}, from_cfa(word.place));
            const Program expression = address_of(word.place);
            if (expression.empty()) continue;
            Program program{DW_CFA_expression, number};
            append_expression(program, expression);
            return program;
        }
        if (state_.registers[number] == wanted) return {DW_CFA_same_value, number};
        if (const auto other = register_from(wanted.origin)) return {DW_CFA_register, number, *other};
        return {DW_CFA_undefined, number};
    }

    const FrameState& state_;
    std::uint64_t frame_registers_;
};

bool is_all_padding(const Text& text, std::uint64_t begin, std::uint64_t end) {
    while (begin < end) {
        const auto instruction = arch::decode(text.from(begin), begin);
        if (!instruction || !instruction->is_padding) return false;
        begin = instruction->end();
    }
    return begin == end;
}

}  // namespace

std::vector<OwnedSupplement> write_rules(const Text& text, const Function& function) {
    std::vector<OwnedSupplement> runs;
    RowProgram written;
    std::uint64_t location = 0;
    for (const auto& [address, step] : function.steps) {
        const auto row = text.holds(address) ? RowWriter(step.before, function.frame_registers).write() : std::nullopt;
        // A jump over a prefix makes two instructions overlap. Keep the first.
        if (!row || (!runs.empty() && address < runs.back().head.end)) continue;
        // Padding has the state of the instruction that it leads to.
        if (runs.empty() || !is_all_padding(text, runs.back().head.end, address)) {
            runs.push_back({{.begin = address, .end = address}, {}});
            written = {};
            location = address;
        }
        OwnedSupplement& run = runs.back();
        if (*row != written) {
            run.program.push_back(DW_CFA_advance_loc4);
            for (const unsigned shift : {0, 8, 16, 24})
                run.program.push_back((run.head.end - location) >> shift & 0xff);
            location = run.head.end;
            for (std::size_t i = 0; i < written.size(); ++i) {
                if ((*row)[i] != written[i]) run.program.insert(run.program.end(), (*row)[i].begin(), (*row)[i].end());
            }
            written = *row;
        }
        run.head.end = address + step.length;
    }
    return runs;
}

}  // namespace mpisample::derive
