#include "unwind/rule_cache.hpp"

#include <utility>

namespace mpisample::unwind {
namespace {

CompactRule rule_of_kind(CompactRule::Kind kind, std::uint8_t cfa_base = 0, std::int32_t cfa_offset = 0) {
    return {.cfa_offset = cfa_offset,
            .kind = kind,
            .cfa_base = cfa_base,
            .saved = 0,
            .pushed = 0,
            .slots = {},
            .return_slot = return_address_offset / 8};
}

bool is_in_slot(const Row& row, unsigned number) {
    const std::int64_t offset = row.operands[number];
    return row.kinds[number] == RuleKind::offset && offset % 8 == 0 && std::in_range<arch::StackSlot>(offset / 8);
}

bool returns_by_link_register(const Row& row) {
    return has_link_register && row.kinds[pc_register] == RuleKind::in_register &&
           row.operands[pc_register] == return_column;
}

bool has_usual_shape(const Row& row) {
    for (unsigned number = 0; number < pc_register; ++number) {
        if ((callee_saved_mask >> number & 1U) == 0 && row.kinds[number] != RuleKind::unspecified) return false;
    }
    return !row.is_signal_frame && row.cfa.kind == CfaRule::Kind::register_offset &&
           row.cfa.offset >= -return_address_offset && std::in_range<std::int32_t>(row.cfa.offset) &&
           (is_in_slot(row, pc_register) || returns_by_link_register(row));
}

CompactRule compact(const Row& row) {
    using Kind = CompactRule::Kind;
    if (row.kinds[pc_register] == RuleKind::undefined) return rule_of_kind(Kind::outermost);
    if (!has_usual_shape(row)) return rule_of_kind(Kind::general);

    CompactRule rule = rule_of_kind(returns_by_link_register(row) ? Kind::leaf : Kind::simple, row.cfa.base,
                                    static_cast<std::int32_t>(row.cfa.offset));
    rule.return_slot = static_cast<arch::StackSlot>(row.operands[pc_register] / 8);
    for (unsigned i = 0; i < callee_saved.size(); ++i) {
        const RuleKind kind = row.kinds[callee_saved[i]];
        if (kind == RuleKind::unspecified || kind == RuleKind::same_value) continue;
        if (!is_in_slot(row, callee_saved[i])) return rule_of_kind(Kind::general);
        rule.slots[i] = static_cast<arch::StackSlot>(row.operands[callee_saved[i]] / 8);
        rule.saved |= 1U << i;
        rule.pushed |= (row.pushed >> callee_saved[i] & 1U) << i;
    }
    return rule;
}

/// Corrects a row whose return address lies at or above its CFA. The rules of AArch64's _dl_runtime_resolve are like
/// that, since they leave out what the PLT has pushed.
void include_return_slot(Row& row) {
    if (!has_link_register || row.is_signal_frame || row.cfa.kind != CfaRule::Kind::register_offset ||
        row.cfa.base != sp_register || !is_in_slot(row, pc_register) || row.operands[pc_register] < 0)
        return;
    const std::int64_t missing = row.operands[pc_register] + 8;
    row.cfa.offset += missing;
    for (unsigned number = 0; number < register_count; ++number) {
        if (row.kinds[number] == RuleKind::offset) row.operands[number] -= missing;
    }
}

Row row_of_signal_return(std::int32_t first_register) {
    Row row;
    row.cfa = {CfaRule::Kind::register_offset, sp_register, first_register, 0};
    row.kinds.fill(RuleKind::offset);
    for (unsigned number = 0; number < register_count; ++number) row.operands[number] = 8 * std::int64_t{number};
    row.is_signal_frame = true;
    row.end = UINT64_MAX;
    return row;
}

CompactRule rule_of_bare_code(BareCode code) {
    using Kind = CompactRule::Kind;
    switch (code.kind) {
        case BareCode::Kind::returns:
            return rule_of_kind(has_link_register ? Kind::leaf : Kind::simple, sp_register, code.cfa_offset);
        case BareCode::Kind::has_pushed: {
            CompactRule rule = rule_of_kind(Kind::simple, sp_register, code.cfa_offset);
            rule.saved = rule.pushed = 1U << frame_pointer_index;
            rule.slots[frame_pointer_index] = return_address_offset / 8 - 1;
            return rule;
        }
        case BareCode::Kind::after_clone: return rule_of_kind(Kind::after_clone, sp_register, code.cfa_offset);
        case BareCode::Kind::context_start: return rule_of_kind(Kind::context_start);
        default: return rule_of_kind(Kind::no_info);
    }
}

}  // namespace

CompactRule RuleCache::compile(base::PackedFrame frame, const FrameTables& tables, bool is_caller) {
    const std::uint64_t next_instruction = frame.address() + (is_caller ? 1 : 0) - tables.code_address;
    const BareCode known = arch::read_misdescribed_code(tables.code, next_instruction);
    if (known.kind == BareCode::Kind::signal_return) {
        rows_[slot_of(frame, row_bits)] = {frame.bits(), row_of_signal_return(known.cfa_offset)};
        return rule_of_kind(CompactRule::Kind::general);
    }
    if (known.kind != BareCode::Kind::unknown) return rule_of_bare_code(known);
    const std::optional<Fde> fde = find_fde(tables, frame.address());
    if (!fde) return rule_of_bare_code(read_bare_code(tables.code, next_instruction));
    std::optional<Row> row = row_at(tables, *fde, frame.address());
    if (!row) return rule_of_kind(CompactRule::Kind::bad_info);
    include_return_slot(*row);
    const CompactRule rule = compact(*row);
    if (rule.kind == CompactRule::Kind::general) rows_[slot_of(frame, row_bits)] = {frame.bits(), *row};
    return rule;
}

void RuleCache::adopt(base::PackedFrame frame, const Row& row) {
    const CompactRule rule = compact(row);
    if (rule.kind != CompactRule::Kind::general) rules_[slot_of(frame, rule_bits)] = {frame.bits(), rule};
}

const Row* RuleCache::row(base::PackedFrame frame, const FrameTables& tables, bool is_caller) {
    const RowEntry& entry = rows_[slot_of(frame, row_bits)];
    const auto is_cached = [&] { return entry.key == frame.bits() && entry.row.end != 0; };
    if (!is_cached()) compile(frame, tables, is_caller);
    return is_cached() ? &entry.row : nullptr;
}

}  // namespace mpisample::unwind
