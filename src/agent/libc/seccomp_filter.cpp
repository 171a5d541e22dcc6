// Finds out what a seccomp filter can do to a system call, by abstract interpretation.
//
// A filter is a classic BPF program: see seccomp(2). It loads the call's number, architecture or arguments into an
// accumulator, and compares that with constants. Here the accumulator is either a known value (the number or the
// architecture) or unknown (anything else), and a jump on an unknown value follows both branches. BPF jumps only
// forwards, so one pass in order finds every instruction that the call can reach, and thus every possible result.

#include "agent/libc/seccomp_filter.hpp"

#include <linux/audit.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <cstddef>
#include <optional>

#include "agent/process/scratch.hpp"
#include "arch/cpu.hpp"

namespace mpisample::agent {
namespace {

using Accumulator = std::optional<std::uint32_t>;

struct InstructionState {
    bool is_reached;
    Accumulator accumulator;
};

FilterVerdict verdict_of(std::uint32_t result) {
    constexpr std::uint32_t action_mask = 0xffff0000, log_action = 0x7ffc0000;  // Older headers lack them.
    const std::uint32_t action = result & action_mask;
    if (action == SECCOMP_RET_ALLOW || action == log_action) return FilterVerdict::allows;
    return action == SECCOMP_RET_ERRNO ? FilterVerdict::returns_error : FilterVerdict::interferes;
}

/// Returns nothing if the jump can go either way.
std::optional<bool> is_jump_taken(const sock_filter& jump, Accumulator value) {
    if (!value || BPF_SRC(jump.code) != BPF_K) return std::nullopt;
    switch (BPF_OP(jump.code)) {
        case BPF_JEQ: return *value == jump.k;
        case BPF_JGT: return *value > jump.k;
        case BPF_JGE: return *value >= jump.k;
        case BPF_JSET: return (*value & jump.k) != 0;
        default: return std::nullopt;
    }
}

Accumulator value_after(const sock_filter& instruction, long system_call_number) {
    if (instruction.code != (BPF_LD | BPF_W | BPF_ABS)) return std::nullopt;
    if (instruction.k == offsetof(seccomp_data, nr)) return static_cast<std::uint32_t>(system_call_number);
    if (instruction.k == offsetof(seccomp_data, arch)) return arch::elf_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
    return std::nullopt;
}

}  // namespace

FilterVerdict worst_verdict(std::span<const sock_filter> filter, long system_call_number) {
    const Scratch memory(filter.size() * sizeof(InstructionState));
    const std::span states = memory.as<InstructionState>();
    if (states.empty()) return FilterVerdict::interferes;
    const auto reach = [&](std::size_t place, Accumulator value) {
        if (place >= states.size()) return;  // The kernel will refuse this filter.
        const bool differs = states[place].is_reached && states[place].accumulator != value;
        states[place] = {true, differs ? std::nullopt : value};
    };
    reach(0, 0);
    FilterVerdict worst = FilterVerdict::allows;
    for (std::size_t place = 0; place < filter.size(); ++place) {
        if (!states[place].is_reached) continue;
        const sock_filter& instruction = filter[place];
        const Accumulator value = states[place].accumulator;
        if (BPF_CLASS(instruction.code) == BPF_RET) {
            const bool is_constant = BPF_RVAL(instruction.code) == BPF_K;
            worst = std::max(worst, is_constant ? verdict_of(instruction.k) : FilterVerdict::interferes);
        } else if (instruction.code == (BPF_JMP | BPF_JA)) {
            reach(place + 1 + instruction.k, value);
        } else if (BPF_CLASS(instruction.code) == BPF_JMP) {
            const std::optional<bool> is_taken = is_jump_taken(instruction, value);
            if (is_taken.value_or(true)) reach(place + 1 + instruction.jt, value);
            if (!is_taken.value_or(false)) reach(place + 1 + instruction.jf, value);
        } else {
            reach(place + 1, value_after(instruction, system_call_number));
        }
    }
    return worst;
}

}  // namespace mpisample::agent
