#pragma once

#include <sys/syscall.h>
#include <ucontext.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "arch/aarch64/encoding.hpp"
#include "arch/cpu.hpp"
#include "arch/system_call.hpp"

namespace mpisample::arch {

/// The frame that the kernel pushes for a signal handler: the siginfo, the context, and any vector registers that do
/// not fit into the context. See struct rt_sigframe in arch/arm64/kernel/signal.c.
struct SignalFrame {
    siginfo_t* info;
    ucontext_t* context;

    /// Whether the two pointers lie as in a real signal frame. If another handler has called ours, they may be
    /// anything.
    bool is_kernels() const {
        return reinterpret_cast<std::uintptr_t>(context) - reinterpret_cast<std::uintptr_t>(info) == sizeof *info;
    }

    std::uintptr_t handlers_cfa() const { return reinterpret_cast<std::uintptr_t>(info); }
    std::uintptr_t interrupted_sp() const { return context->uc_mcontext.sp; }

    /// Copies the frame to just below `top`, and adjusts its inner pointer so that rt_sigreturn accepts the copy.
    SignalFrame copy_below(std::uintptr_t top) const {
        constexpr std::uintptr_t stack_alignment = 16;
        const Extension* const extension = find_extension();
        const auto start = reinterpret_cast<std::uintptr_t>(info);
        const std::uintptr_t end = std::max<std::uintptr_t>(reinterpret_cast<std::uintptr_t>(context + 1),
                                                            extension != nullptr ? extension->end() : 0);
        const std::uintptr_t shift = (top - end) & -stack_alignment;
        // Not memcpy, which a sanitizer would check against its idea of the program's stack.
        for (std::uintptr_t at = start; at < end; at += sizeof(std::uint64_t)) {
            *reinterpret_cast<volatile std::uint64_t*>(at + shift) = *reinterpret_cast<const std::uint64_t*>(at);
        }
        const SignalFrame copy{reinterpret_cast<siginfo_t*>(start + shift),
                               reinterpret_cast<ucontext_t*>(reinterpret_cast<std::uintptr_t>(context) + shift)};
        if (Extension* const moved = copy.find_extension()) moved->data += shift;
        return copy;
    }

private:
    /// The kernel's extra_context. Every record in the context begins with the first two fields.
    struct [[gnu::may_alias]] Extension {
        std::uint32_t magic, record_size;
        std::uint64_t data;
        std::uint32_t data_size;

        std::uintptr_t end() const { return data + data_size; }
    };

    Extension* find_extension() const {
        constexpr std::uint32_t extension_magic = 0x45585401;
        auto& records = context->uc_mcontext.__reserved;
        for (std::size_t at = 0; at + sizeof(Extension) <= sizeof records;) {
            auto* const record = reinterpret_cast<Extension*>(&records[at]);
            if (record->magic == extension_magic) return record;
            if (record->record_size == 0) break;
            at += record->record_size;
        }
        return nullptr;
    }
};

/// The kernel's own struct sigaction.
struct KernelAction {
    static constexpr unsigned long has_restorer = 0x04000000;

    void (*handler)(int);
    unsigned long flags;
    void (*restorer)();
    std::uint64_t mask;
};

/// What a thread was doing when a signal arrived. No register shows that, so it is told from the instructions at the
/// pc.
class Interruption {
public:
    explicit Interruption(ucontext_t& context) : registers_(context.uc_mcontext) {}

    /// Whether the thread is returning from a system call or a page fault. The return from a fault looks like that from
    /// an interrupt, so `has_faulted()` must say whether the thread has had one recently.
    template <typename Test>
    bool leaves_kernel(Test has_faulted) const {
        return (has_faulted() && instruction(0).touches_memory()) || ends_call() || restarts_call();
    }

    bool has_failed_call(int error) const { return static_cast<long>(registers_.regs[0]) == -error && ends_call(); }

    bool restarts_call() const { return instruction(0).is_system_call(); }
    long call_number() const { return static_cast<long>(registers_.regs[8]); }

    /// The low 32 bits of the first argument of the system call that the thread is leaving, or -1 if there is none. The
    /// result has overwritten x0, so this looks back for the `mov` that set x0, and reads its source register. If that
    /// fails, it returns lost_argument.
    std::int64_t call_argument() const {
        if (restarts_call()) return static_cast<std::uint32_t>(registers_.regs[0]);
        if (!ends_call()) return -1;
        constexpr int most_moves = 10;
        std::uint32_t overwritten = 1;
        for (int back = 2; back < most_moves; ++back) {
            const aarch64::Word word = instruction(-back);
            const bool copies = word.is(0x7fe0ffe0, 0x2a0003e0), extends = word.is(0xfffffc00, 0x93407c00);
            if (!copies && !extends && !word.is(0x7f800000, 0x52800000)) break;
            const unsigned source = copies ? word.rm() : extends ? word.rn() : 0;
            if (word.rd() == 0 && source < 31 && (overwritten >> source & 1U) == 0)
                return static_cast<std::uint32_t>(registers_.regs[source]);
            if (word.rd() == 0) break;
            overwritten |= 1U << word.rd();
        }
        return lost_argument;
    }

    long second_argument() const { return static_cast<long>(registers_.regs[1]); }

    void fail_call(int error) {
        registers_.pc += aarch64::instruction_size;
        registers_.regs[0] = -static_cast<std::uint64_t>(error);
    }

private:
    bool ends_call() const { return instruction(-1).is_system_call(); }

    /// The instruction at pc + 4 * index, or 0. The code may be unreadable, or the thread about to fault, so it is
    /// probed first: rt_sigprocmask reads its mask before it rejects the invalid `how`.
    aarch64::Word instruction(int index) const {
        const std::uintptr_t address = registers_.pc + index * aarch64::instruction_size;
        const std::uintptr_t block = address & -std::uintptr_t{256};
        if (address % aarch64::instruction_size != 0 || block == 0) return {};
        if (block != readable_block_ && raw_system_call(SYS_rt_sigprocmask, -1, block, 0, 8) != -EINVAL) return {};
        readable_block_ = block;
        return {*reinterpret_cast<const std::uint32_t*>(address)};
    }

    mcontext_t& registers_;
    mutable std::uintptr_t readable_block_ = 0;
};

}  // namespace mpisample::arch
