#pragma once

// One row of the call-frame table (DWARF 5, section 6.4.1): how to get the caller's registers at one address.

#include <array>
#include <cstdint>
#include <optional>

#include "unwind/arch.hpp"
#include "unwind/tables.hpp"

namespace mpisample::unwind {

/// In the formulas, CFA is the canonical frame address, N is the rule's operand, and E is the DWARF expression at
/// position N of FrameTables::segment.
enum class RuleKind : std::uint8_t {
    unspecified,     ///< As same_value if callee-saved, CFA for the stack pointer, otherwise undefined.
    undefined,       ///< Lost. For the return address: there is no caller.
    same_value,      ///< caller = callee
    offset,          ///< caller = *(CFA + N)
    val_offset,      ///< caller = CFA + N
    in_register,     ///< caller = register N of the callee
    expression,      ///< caller = *E(CFA)
    val_expression,  ///< caller = E(CFA)
};

struct CfaRule {
    enum class Kind : std::uint8_t {
        undefined,
        register_offset,  ///< CFA = register `base` + offset
        expression,       ///< CFA = E(), with E at position `expression`
    };
    Kind kind = Kind::undefined;
    std::uint8_t base = 0;
    std::int64_t offset = 0;
    std::uint64_t expression = 0;
};

struct Row {
    CfaRule cfa;
    std::array<std::int64_t, register_count> operands{};
    std::array<RuleKind, register_count> kinds{};
    bool is_signal_frame = false;

    /// A mask of the registers that were pushed, that is, saved at or above the stack pointer. Compilers do not cancel
    /// such a rule after the pop in an epilogue. So if the saved copy now lies below the stack pointer, the register
    /// has already been restored.
    std::uint64_t pushed = 0;

    /// The row holds from the address that was asked for up to this one.
    std::uint64_t end = 0;
};

/// Nothing if the instructions are damaged. `address` lies within the FDE.
std::optional<Row> row_at(const FrameTables& tables, const Fde& fde, std::uint64_t address);

/// True if the row is that of a function's first instruction: only the return address is on the stack.
bool is_entry_state(const Row& row);

}  // namespace mpisample::unwind
