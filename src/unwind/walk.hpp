#pragma once

// The stack walk. For each frame it finds the module, gets the unwind rule from the RuleCache, and applies it. It is
// async-signal-safe and does no I/O. It never guesses, neither from frame pointers nor by scanning the stack: if a rule
// is missing or a read fails, the stack is marked as truncated.
//
// It accesses the process through a `Space`, so that the agent and the wrapper can share it. A Space has:
//
//   static constexpr std::uint32_t anonymous_module;          the module number for code outside any file
//   bool find_code(std::uint64_t pc, Code& code);
//   bool read(std::uint64_t address, std::uint64_t& value);
//   base::Truncation read_failure() const;                    the reason to give if a read fails
//   std::uint64_t true_return_address(std::uint64_t slot, std::uint64_t value);    sees through a return thunk
//   bool is_outermost(std::uint64_t sp);                      asked first for a frame without unwind information
//
// and optionally:
//
//   std::optional<Supplement> find_supplement(base::PackedFrame);    asked next for such a frame
//   std::uint64_t* stack_pointers;                            unless null, it receives each frame's stack pointer
//   bool take_steps(std::int32_t steps);                      once it returns false, the stack ends as too deep

#include <bit>
#include <cstdint>
#include <span>

#include "base/stack.hpp"
#include "unwind/rule_cache.hpp"
#include "unwind/step.hpp"
#include "unwind/supplement.hpp"

namespace mpisample::unwind {

struct Code {
    std::uint32_t module = 0;
    std::uint64_t bias = 0;
    const FrameTables* tables = nullptr;  ///< Null if the module has none.
};

struct Walk {
    std::uint32_t depth = 0;
    base::Truncation truncation = base::Truncation::none;
    Registers last;  ///< The registers of the last frame. After unknown_code or too_deep, of the one not written.
};

namespace detail {

template <class Space>
class Walker {
public:
    Walker(Registers& registers, Space& space, RuleCache& cache)
        : registers_(registers), space_(space), cache_(cache) {}

    base::Truncation run(std::span<base::PackedFrame> out, std::uint32_t& depth) {
        for (base::PackedFrame& frame : out) {
            if (!take_steps(1)) break;
            Code code;
            if (!space_.find_code(place(), code) && !find_code_behind_thunk(code)) {
                if (depth == 0) out[depth++] = base::PackedFrame(Space::anonymous_module, place());
                return base::Truncation::unknown_code;
            }
            frame = base::PackedFrame(code.module, place() - code.bias);
            if constexpr (requires { space_.stack_pointers; }) {
                if (space_.stack_pointers != nullptr) space_.stack_pointers[depth] = registers_.sp();
            }
            ++depth;
            Status status = leave(frame, code.tables != nullptr ? *code.tables : no_tables);
            if (status == Status::no_info) [[unlikely]] {
                status = leave_undescribed(frame);
            }
            if (status != Status::ok) return truncation_of(status);
        }
        return base::Truncation::too_deep;
    }

private:
    static constexpr FrameTables no_tables{};

    /// How many steps a frame counts as if it has no CompactRule.
    static constexpr std::int32_t general_rule_steps = 8;

    bool take_steps(std::int32_t steps) {
        if constexpr (requires { space_.take_steps(steps); }) return space_.take_steps(steps);
        return true;
    }

    std::uint64_t place() const { return registers_.pc() - (is_caller_ ? 1 : 0); }

    /// A traced function returns into a thunk, which to another process looks like code outside any file. This
    /// recognises the thunk, and continues at the true return address.
    [[gnu::noinline]] bool find_code_behind_thunk(Code& code) {
        std::uint64_t return_address = 0;
        if (!is_caller_ || !read_return_thunk(registers_.pc(), space_, return_address)) return false;
        registers_.set(pc_register, return_address);
        return space_.find_code(place(), code);
    }

    Status leave(base::PackedFrame& frame, const FrameTables& tables) {
        using Kind = CompactRule::Kind;
        const CompactRule& rule = cache_.rule(frame, tables, is_caller_);
        if (rule.kind == Kind::simple) [[likely]] {
            return leave_simple(rule);
        }
        switch (rule.kind) {
            case Kind::general: return leave_general(frame, tables, cache_.row(frame, tables, is_caller_));
            case Kind::leaf: return leave_leaf(rule);
            case Kind::after_clone:
                if (!registers_.has(syscall_result_register)) return Status::unknown_register;
                return registers_.values[syscall_result_register] == 0 ? Status::outermost : leave_simple(rule);
            case Kind::context_start: name_by_return_address(frame); return Status::outermost;
            case Kind::outermost: return Status::outermost;
            case Kind::no_info: return Status::no_info;
            default: return Status::bad_info;
        }
    }

    [[gnu::always_inline]] Status leave_simple(const CompactRule& rule) {
        if (!registers_.has(rule.cfa_base)) return Status::unknown_register;
        const std::uint64_t cfa = registers_.values[rule.cfa_base] + rule.cfa_offset;
        if (cfa <= registers_.sp()) return Status::bad_info;
        const std::uint64_t return_slot = cfa + 8 * std::int64_t{rule.return_slot};
        std::uint64_t return_address = 0;
        if (!space_.read(return_slot, return_address)) return Status::unreadable;
        return return_to(space_.true_return_address(return_slot, return_address), cfa, rule);
    }

    /// The stack pointer need not rise here. The walk still cannot loop, since only an interrupted frame has a known
    /// link register.
    Status leave_leaf(const CompactRule& rule) {
        if (!registers_.has(rule.cfa_base) || !registers_.has(return_column)) return Status::unknown_register;
        const std::uint64_t cfa = registers_.values[rule.cfa_base] + rule.cfa_offset;
        return cfa < registers_.sp() ? Status::bad_info : return_to(registers_.values[return_column], cfa, rule);
    }

    [[gnu::always_inline]] Status return_to(std::uint64_t return_address, std::uint64_t cfa, const CompactRule& rule) {
        const std::uint64_t sp = registers_.sp();
        constexpr unsigned count = callee_saved.size();  // g++ 11 cannot unroll a loop whose condition has a call.
#pragma GCC unroll 12
        for (unsigned i = 0; i < count; ++i) {
            if ((rule.saved >> i & 1U) == 0) continue;
            restore_register(registers_, callee_saved[i], cfa + 8 * std::int64_t{rule.slots[i]}, sp,
                             (rule.pushed >> i & 1U) != 0, space_);
        }
        registers_.known &= callee_saved_mask;
        registers_.set(sp_register, cfa);
        registers_.set(pc_register, without_signature(return_address));
        is_caller_ = true;
        return Status::ok;
    }

    [[gnu::noinline]] Status leave_undescribed(base::PackedFrame& frame) {
        if (space_.is_outermost(registers_.sp())) return Status::outermost;
        if constexpr (requires { space_.find_supplement(frame); }) {
            const std::optional<Supplement> rules = space_.find_supplement(frame);
            if (!rules || rules->program.empty()) return Status::no_info;
            const FrameTables tables = rules->tables();
            const std::optional<Row> row = row_at(tables, rules->fde(), frame.address());
            if (!row) return Status::bad_info;
            cache_.adopt(frame, *row);
            return leave_general(frame, tables, &*row);
        }
        return Status::no_info;
    }

    Status leave_general(base::PackedFrame& frame, const FrameTables& tables, const Row* row) {
        if (row == nullptr) return Status::bad_info;
        if (row->is_signal_frame) name_by_return_address(frame);
        take_steps(general_rule_steps);

        Registers caller = registers_;
        std::uint64_t return_slot = 0;
        const Status status = step(tables, *row, Memory::of(space_), caller, return_slot);
        if (status != Status::ok) return status;
        // The caller's frame must lie higher, except across a signal frame, or for code interrupted in vfork or
        // longjmp.
        if (is_caller_ && !row->is_signal_frame && caller.sp() <= registers_.sp()) return Status::bad_info;

        registers_ = caller;
        if (return_slot != 0) registers_.set(pc_register, space_.true_return_address(return_slot, caller.pc()));
        registers_.set(pc_register, without_signature(registers_.pc()));
        is_caller_ = !row->is_signal_frame;
        return Status::ok;
    }

    /// Undoes the usual "return address minus one" for a trampoline that is returned to at its first byte, since the
    /// byte before it belongs to another function.
    void name_by_return_address(base::PackedFrame& frame) const {
        if (is_caller_) frame = base::PackedFrame(frame.module(), frame.address() + 1);
    }

    base::Truncation truncation_of(Status status) {
        using base::Truncation;
        switch (status) {
            case Status::outermost: return Truncation::none;
            case Status::no_info: return Truncation::no_unwind_info;
            case Status::unreadable: return space_.read_failure();
            case Status::unknown_register: return Truncation::unknown_register;
            default: return Truncation::bad_unwind_info;
        }
    }

    Registers& registers_;
    Space& space_;
    RuleCache& cache_;
    bool is_caller_ = false;
};

}  // namespace detail

/// Writes the frames to `out`, innermost first. The truncation is `none` only if the outermost frame was reached.
template <class Space>
Walk walk(const Registers& registers, Space& space, RuleCache& cache, std::span<base::PackedFrame> out) {
    Walk result{.last = registers};
    result.truncation = detail::Walker<Space>(result.last, space, cache).run(out, result.depth);
    return result;
}

}  // namespace mpisample::unwind
