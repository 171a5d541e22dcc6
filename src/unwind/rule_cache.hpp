#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/stack.hpp"
#include "unwind/row.hpp"

namespace mpisample::unwind {

/// A row in a few bytes, or the reason why it has no such form.
struct CompactRule {
    enum class Kind : std::uint8_t {
        empty,
        simple,         ///< CFA = cfa_base + cfa_offset; the return address is in `return_slot`.
        leaf,           ///< As simple, but the return address is still in the link register.
        after_clone,    ///< As simple in the parent; outermost in the new thread.
        general,        ///< Needs the whole row.
        outermost,      ///< Has no caller.
        context_start,  ///< Outermost, and returned to without ever having called.
        no_info,
        bad_info,
    };

    using Bits = std::conditional_t<callee_saved.size() <= 8, std::uint8_t, std::uint16_t>;

    std::int32_t cfa_offset;
    Kind kind;
    std::uint8_t cfa_base;
    Bits saved;   ///< Bit i: callee_saved[i] = *(CFA + 8 * slots[i]). The others are unchanged.
    Bits pushed;  ///< Bit i: see Row::pushed.
    std::array<arch::StackSlot, callee_saved.size()> slots;
    arch::StackSlot return_slot;
};

/// The rules that one thread has used lately. Zero-filled memory is an empty cache. A module's number must never be
/// given to another file; then nothing here goes stale.
class RuleCache {
public:
    /// `is_caller`: the frame's address is a return address less one.
    const CompactRule& rule(base::PackedFrame frame, const FrameTables& tables, bool is_caller) {
        RuleEntry& entry = rules_[slot_of(frame, rule_bits)];
        if (entry.key != frame.bits() || entry.rule.kind == CompactRule::Kind::empty) [[unlikely]] {
            entry = {frame.bits(), compile(frame, tables, is_caller)};
        }
        return entry.rule;
    }

    /// The whole row of a frame whose rule is `general`. Null if it cannot be had.
    const Row* row(base::PackedFrame frame, const FrameTables& tables, bool is_caller);

    /// Keeps a row from outside the module's tables, unless it needs the bytes that it came from.
    void adopt(base::PackedFrame frame, const Row& row);

private:
    static constexpr unsigned rule_bits = 11;
    static constexpr unsigned row_bits = 6;

    struct RuleEntry {
        std::uint64_t key;
        CompactRule rule;
    };
    struct RowEntry {
        std::uint64_t key;
        Row row;
    };

    static std::size_t slot_of(base::PackedFrame frame, unsigned bits) {
        return frame.bits() * 0x9e3779b97f4a7c15 >> (64 - bits);
    }

    CompactRule compile(base::PackedFrame frame, const FrameTables& tables, bool is_caller);

    std::array<RuleEntry, std::size_t{1} << rule_bits> rules_{};
    std::array<RowEntry, std::size_t{1} << row_bits> rows_{};
};

}  // namespace mpisample::unwind
