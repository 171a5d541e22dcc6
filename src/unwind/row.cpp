// The interpreter of call-frame instructions (DWARF 5, section 6.4.2).

#include "unwind/row.hpp"

#include <dwarf.h>

#include <algorithm>

#include "unwind/encoding.hpp"

namespace mpisample::unwind {
namespace {

class RowBuilder {
public:
    RowBuilder(const FrameTables& tables, const Fde& fde, std::uint64_t address)
        : tables_(tables), fde_(fde), address_(address), location_(fde.begin) {}

    std::optional<Row> build() {
        if (!run(fde_.initial_instructions)) return std::nullopt;
        initial_ = row_;
        if (!run(fde_.instructions)) return std::nullopt;
        if (has_link_register) return_through(fde_.return_column);
        row_.is_signal_frame = fde_.is_signal_frame;
        row_.end = location_ > address_ ? std::min(location_, fde_.end) : fde_.end;
        return row_;
    }

private:
    /// On a CPU with a link register: the caller's pc is what that register held at the entry. The caller's own value
    /// of it is lost, since the call overwrote it.
    void return_through(std::uint64_t link) {
        const bool is_in_place = row_.kinds[link] == RuleKind::unspecified || row_.kinds[link] == RuleKind::same_value;
        row_.kinds[pc_register] = is_in_place ? RuleKind::in_register : row_.kinds[link];
        row_.operands[pc_register] = is_in_place ? static_cast<std::int64_t>(link) : row_.operands[link];
        row_.kinds[link] = RuleKind::unspecified;
    }

    bool run(Fde::Program program) {
        reader_ = base::ByteReader(tables_.segment.first(program.end));
        reader_.seek(program.begin);
        while (reader_.remaining() > 0 && location_ <= address_) execute(reader_.read<std::uint8_t>());
        return reader_.ok();
    }

    void execute(std::uint8_t opcode) {
        // Not tracked, since signatures are stripped from all return addresses.
        if (arch::marks_signing(opcode)) return;
        const unsigned embedded = opcode & 0x3fU;
        switch (opcode < DW_CFA_advance_loc ? opcode : opcode & 0xc0U) {
            case DW_CFA_nop: return;
            case DW_CFA_GNU_args_size: reader_.uleb128(); return;

            case DW_CFA_advance_loc: return advance(embedded);
            case DW_CFA_advance_loc1: return advance(reader_.read<std::uint8_t>());
            case DW_CFA_advance_loc2: return advance(reader_.read<std::uint16_t>());
            case DW_CFA_advance_loc4: return advance(reader_.read<std::uint32_t>());
            case DW_CFA_set_loc:
                location_ = read_encoded(reader_, fde_.pointer_encoding, tables_.segment_address);
                return;

            case DW_CFA_def_cfa: set_cfa_base(); return set_cfa_offset(reader_.uleb128());
            case DW_CFA_def_cfa_sf: set_cfa_base(); return set_cfa_offset(scaled(reader_.sleb128()));
            case DW_CFA_def_cfa_register: return set_cfa_base();
            case DW_CFA_def_cfa_offset: return set_cfa_offset(reader_.uleb128());
            case DW_CFA_def_cfa_offset_sf: return set_cfa_offset(scaled(reader_.sleb128()));
            case DW_CFA_def_cfa_expression:
                row_.cfa.kind = CfaRule::Kind::expression;
                row_.cfa.expression = skip_expression();
                return;

            case DW_CFA_remember_state: return remember();
            case DW_CFA_restore_state: return recall();
            case DW_CFA_offset: return set(embedded, RuleKind::offset, scaled(reader_.uleb128()));
            case DW_CFA_restore: return restore(embedded);
            default: return execute_for_register(opcode, reader_.uleb128());
        }
    }

    void execute_for_register(std::uint8_t opcode, std::uint64_t number) {
        switch (opcode) {
            case DW_CFA_undefined: return set(number, RuleKind::undefined, 0);
            case DW_CFA_same_value: return set(number, RuleKind::same_value, 0);
            case DW_CFA_restore_extended: return restore(number);
            case DW_CFA_register: return set(number, RuleKind::in_register, reader_.uleb128());
            case DW_CFA_offset_extended: return set(number, RuleKind::offset, scaled(reader_.uleb128()));
            case DW_CFA_offset_extended_sf: return set(number, RuleKind::offset, scaled(reader_.sleb128()));
            case DW_CFA_GNU_negative_offset_extended: return set(number, RuleKind::offset, -scaled(reader_.uleb128()));
            case DW_CFA_val_offset: return set(number, RuleKind::val_offset, scaled(reader_.uleb128()));
            case DW_CFA_val_offset_sf: return set(number, RuleKind::val_offset, scaled(reader_.sleb128()));
            case DW_CFA_expression: return set(number, RuleKind::expression, skip_expression());
            case DW_CFA_val_expression: return set(number, RuleKind::val_expression, skip_expression());
            default: return reader_.fail();
        }
    }

    /// Unsigned, so that damaged operands wrap round without undefined behaviour.
    std::uint64_t scaled(std::uint64_t factor) const { return factor * fde_.data_alignment; }

    void advance(std::uint64_t delta) { location_ += delta * fde_.code_alignment; }

    std::uint64_t skip_expression() {
        const std::uint64_t position = reader_.position();
        reader_.take(reader_.uleb128());
        return position;
    }

    void set_cfa_base() {
        row_.cfa.kind = CfaRule::Kind::register_offset;
        row_.cfa.base = static_cast<std::uint8_t>(std::min<std::uint64_t>(reader_.uleb128(), register_count));
    }

    void set_cfa_offset(std::uint64_t offset) { row_.cfa.offset = static_cast<std::int64_t>(offset); }

    /// Rules for vector and other high-numbered registers are dropped, since no frame is addressed through them.
    void set(std::uint64_t number, RuleKind kind, std::uint64_t operand) {
        if (number >= register_count) return;
        row_.kinds[number] = kind;
        row_.operands[number] = static_cast<std::int64_t>(operand);
        const bool is_pushed = kind == RuleKind::offset && row_.cfa.kind == CfaRule::Kind::register_offset &&
                               row_.cfa.base == sp_register &&
                               static_cast<std::int64_t>(operand + row_.cfa.offset) >= 0;
        row_.pushed = (row_.pushed & ~register_bit(number)) | (is_pushed ? register_bit(number) : 0);
    }

    void restore(std::uint64_t number) {
        if (number < register_count) set(number, initial_.kinds[number], initial_.operands[number]);
    }

    void remember() {
        if (remembered_count_ == remembered_.size()) return reader_.fail();
        remembered_[remembered_count_++] = row_;
    }

    void recall() {
        if (remembered_count_ == 0) return reader_.fail();
        row_ = remembered_[--remembered_count_];
    }

    const FrameTables& tables_;
    const Fde& fde_;
    std::uint64_t address_;
    std::uint64_t location_;
    base::ByteReader reader_;
    Row row_;
    Row initial_;
    std::array<Row, 6> remembered_;  // Compilers nest DW_CFA_remember_state only one deep.
    std::size_t remembered_count_ = 0;
};

}  // namespace

std::optional<Row> row_at(const FrameTables& tables, const Fde& fde, std::uint64_t address) {
    // A file for another CPU can still be searched for its functions, but its rules would be misread here.
    if (has_link_register ? fde.return_column > return_column : fde.return_column != return_column) return std::nullopt;
    return RowBuilder(tables, fde, address).build();
}

bool is_entry_state(const Row& row) {
    const auto is_untouched = [&](unsigned number) {
        return row.kinds[number] == RuleKind::unspecified || row.kinds[number] == RuleKind::same_value;
    };
    return !row.is_signal_frame && row.cfa.kind == CfaRule::Kind::register_offset && row.cfa.base == sp_register &&
           row.cfa.offset == -return_address_offset && row.kinds[pc_register] == RuleKind::offset &&
           row.operands[pc_register] == return_address_offset && std::ranges::all_of(callee_saved, is_untouched);
}

}  // namespace mpisample::unwind
