#pragma once

// Caches unwind rules by code address. Finding an FDE and interpreting its instructions is far too slow to do for each
// frame of each sample, and compiling all rules in advance is too costly: libmpich alone has 370,000. So a row is
// compiled when it is first needed, and nearly all rows fit a CompactRule of a few bytes.

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/stack.hpp"
#include "unwind/row.hpp"

namespace mpisample::unwind {

/// A Row in a few bytes. For a row that has no such form, only `kind` is used.
struct CompactRule {
    enum class Kind : std::uint8_t {
        empty,
        simple,         ///< CFA = cfa_base + cfa_offset; return address = *(CFA + 8 * return_slot).
        leaf,           ///< As simple, but the return address is still in the link register.
        after_clone,    ///< As simple in the parent; outermost in the new thread.
        general,        ///< Needs the whole row.
        outermost,      ///< Has no caller.
        context_start,  ///< Outermost, and entered by a return without having made a call (makecontext).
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

/// One thread's direct-mapped cache of rules. Zero-filled memory is an empty cache. It never has to be cleared, as long
/// as no module number is ever reused for another file.
class RuleCache {
public:
    /// `is_caller` says that the frame's address is a return address minus one, rather than an interrupted pc.
    const CompactRule& rule(base::PackedFrame frame, const FrameTables& tables, bool is_caller) {
        RuleEntry& entry = rules_[slot_of(frame, rule_bits)];
        if (entry.key != frame.bits() || entry.rule.kind == CompactRule::Kind::empty) [[unlikely]] {
            entry = {frame.bits(), compile(frame, tables, is_caller)};
        }
        return entry.rule;
    }

    /// The whole row of a frame whose rule is `general`. Null if it cannot be had.
    const Row* row(base::PackedFrame frame, const FrameTables& tables, bool is_caller);

    /// Caches a row that came from a Supplement, if it has a compact form. Other rows may refer to the supplement's
    /// bytes.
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
