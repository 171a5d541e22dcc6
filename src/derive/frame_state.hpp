#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "arch/effects.hpp"
#include "arch/registers.hpp"

namespace mpisample::derive {

/// A constant away from something that is fixed for one run of a function: what a register held at the entry, or what
/// one instruction made of the stack pointer, as when it realigned it.
struct Term {
    static constexpr std::uint32_t first_made = arch::register_count + 1;

    std::uint32_t origin = 0;  ///< 0 if nothing is known.
    std::int32_t offset = 0;

    /// For return_column, the return address.
    static constexpr Term at_entry(unsigned number) { return {number + 1, 0}; }

    bool is_known() const { return origin != 0; }
    bool counts_from_entry_sp() const { return origin == at_entry(arch::sp_register).origin; }
    bool is_stack_address() const { return counts_from_entry_sp() || origin >= first_made; }
    Term plus(std::int64_t distance) const;
    friend bool operator==(Term, Term) = default;
};

/// What holds before an instruction on every path to it. A store through a pointer that is not followed, or by a
/// callee, is taken to spare the words in which a function has saved registers.
struct FrameState {
    struct Word {
        Term place, value;
        friend bool operator==(const Word&, const Word&) = default;
    };

    std::array<Term, arch::register_count> registers{};
    std::vector<Word> words;  ///< In the order of their stores.

    static FrameState at_entry();

    /// `origin` is this instruction's own, from Term::first_made on.
    void apply(const arch::Effects& effects, std::uint32_t origin);
    void return_from_call(std::uint64_t kept_registers, std::uint32_t origin);

    /// Keeps what also holds in the other. True if that is less than before.
    bool meet(const FrameState& other);

    Term sp() const { return registers[arch::sp_register]; }
    bool has_return_address() const;

    /// The stack is as it was at the entry, so a return would be to the caller.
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
