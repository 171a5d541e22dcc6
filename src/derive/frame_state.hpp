#pragma once

// The abstract state with which flow.cpp interprets a function's instructions, to find its frame at each of them.
//
// Unwinding needs to know only where the entry's stack pointer, the return address and the callee-saved registers are
// now. So each register, and each stack word that was stored, holds either "unknown" or a symbolic value origin +
// offset. Where paths join, only what holds on all of them is kept, so the iteration reaches a fixed point.

#include <array>
#include <cstdint>
#include <vector>

#include "arch/effects.hpp"
#include "arch/registers.hpp"

namespace mpisample::derive {

/// A symbolic value: origin + offset. An origin is constant during one call of the function. It is either the value
/// that a register had at the entry, or the stack pointer that one instruction produced in a way that is not tracked,
/// as by realigning it.
struct Term {
    static constexpr std::uint32_t first_made = arch::register_count + 1;

    std::uint32_t origin = 0;  ///< 0 if nothing is known.
    std::int32_t offset = 0;

    /// The register's value at the entry. For return_column, that is the return address.
    static constexpr Term at_entry(unsigned number) { return {number + 1, 0}; }

    bool is_known() const { return origin != 0; }
    bool counts_from_entry_sp() const { return origin == at_entry(arch::sp_register).origin; }
    bool is_stack_address() const { return counts_from_entry_sp() || origin >= first_made; }
    Term plus(std::int64_t distance) const;
    friend bool operator==(Term, Term) = default;
};

/// What is known before an instruction, on every path to it. It assumes that neither a store through an untracked
/// pointer nor a callee overwrites the words in which the function has saved registers.
struct FrameState {
    struct Word {
        Term place, value;
        friend bool operator==(const Word&, const Word&) = default;
    };

    std::array<Term, arch::register_count> registers{};
    std::vector<Word> words;  ///< The known stack words, in the order of their stores.

    static FrameState at_entry();

    /// `origin` is a number unique to this instruction, Term::first_made or above, for a stack pointer that it
    /// produces.
    void apply(const arch::Effects& effects, std::uint32_t origin);
    void return_from_call(std::uint64_t kept_registers, std::uint32_t origin);

    /// The data-flow meet: keeps only what also holds in `other`. Returns true if this state has changed.
    bool meet(const FrameState& other);

    Term sp() const { return registers[arch::sp_register]; }
    bool has_return_address() const;

    /// Whether the stack pointer and the return address are as at the entry, so that a return would go to the caller.
    bool is_balanced() const;

    /// The mask of the registers that have their values from the entry.
    std::uint64_t kept() const;

private:
    Term value_of(unsigned number) const { return number < arch::register_count ? registers[number] : Term(); }
    Term load(Term place) const;
    void store(Term place, std::int64_t size, Term value);
    void set(unsigned number, Term value, std::uint32_t origin);
    void drop_below(Term limit);
};

}  // namespace mpisample::derive
