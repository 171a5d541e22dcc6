#include "unwind/rule_cache.hpp"

#include <utility>

namespace mpisample::unwind {
namespace {

CompactRule rule_of_kind(CompactRule::Kind kind, std::uint8_t cfa_base = 0, std::int32_t cfa_offset = 0) {
    return {.cfa_offset = cfa_offset, .kind = kind, .cfa_base = cfa_base, .saved = 0, .pushed = 0, .slots = {}};
}

bool has_usual_shape(const Row& row) {
    for (unsigned number = 0; number < pc_register; ++number) {
        if ((callee_saved_mask >> number & 1U) == 0 && row.kinds[number] != RuleKind::unspecified) return false;
    }
    return !row.is_signal_frame && row.cfa.kind == CfaRule::Kind::register_offset && row.cfa.offset > 0 &&
           std::in_range<std::int32_t>(row.cfa.offset) && row.kinds[pc_register] == RuleKind::offset &&
           row.operands[pc_register] == return_address_offset;
}

CompactRule compact(const Row& row) {
    using Kind = CompactRule::Kind;
    if (row.kinds[pc_register] == RuleKind::undefined) return rule_of_kind(Kind::outermost);
    if (!has_usual_shape(row)) return rule_of_kind(Kind::general);

    CompactRule rule = rule_of_kind(Kind::simple, row.cfa.base, static_cast<std::int32_t>(row.cfa.offset));
    for (unsigned i = 0; i < callee_saved.size(); ++i) {
        const RuleKind kind = row.kinds[callee_saved[i]];
        const std::int64_t offset = row.operands[callee_saved[i]];
        if (kind == RuleKind::unspecified || kind == RuleKind::same_value) continue;
        if (kind != RuleKind::offset || offset % 8 != 0 || !std::in_range<std::int8_t>(offset / 8)) {
            return rule_of_kind(Kind::general);
        }
        rule.slots[i] = static_cast<std::int8_t>(offset / 8);
        rule.saved |= 1U << i;
        rule.pushed |= (row.pushed >> callee_saved[i] & 1U) << i;
    }
    return rule;
}

CompactRule rule_of_bare_code(const FrameTables& tables, std::uint64_t next_instruction) {
    using Kind = CompactRule::Kind;
    const BareCode code = read_bare_code(tables.code, next_instruction - tables.code_address);
    switch (code.kind) {
        case BareCode::Kind::returns: return rule_of_kind(Kind::simple, sp_register, code.cfa_offset);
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
    const std::optional<Fde> fde = find_fde(tables, frame.address());
    if (!fde) return rule_of_bare_code(tables, frame.address() + (is_caller ? 1 : 0));
    const std::optional<Row> row = row_at(tables, *fde, frame.address());
    if (!row) return rule_of_kind(CompactRule::Kind::bad_info);
    const CompactRule rule = compact(*row);
    if (rule.kind == CompactRule::Kind::general) rows_[slot_of(frame, row_bits)] = {frame.bits(), *row};
    return rule;
}

void RuleCache::adopt(base::PackedFrame frame, const Row& row) {
    const CompactRule rule = compact(row);
    if (rule.kind != CompactRule::Kind::general) rules_[slot_of(frame, rule_bits)] = {frame.bits(), rule};
}

const Row* RuleCache::row(base::PackedFrame frame, const FrameTables& tables) {
    const RowEntry& entry = rows_[slot_of(frame, row_bits)];
    const auto is_cached = [&] { return entry.key == frame.bits() && entry.row.end != 0; };
    if (!is_cached()) compile(frame, tables, false);
    return is_cached() ? &entry.row : nullptr;
}

}  // namespace mpisample::unwind
