#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

namespace mpisample::arch {

/// The frame that the kernel pushes for a signal handler: the return address, the context, the siginfo and the vector
/// registers, in this order. See struct rt_sigframe in arch/x86/include/asm/sigframe.h.
struct SignalFrame {
    siginfo_t* info;
    ucontext_t* context;

    /// Whether the two pointers lie as in a real signal frame. If another handler has called ours, they may be
    /// anything.
    bool is_kernels() const {
        constexpr std::size_t context_size = offsetof(ucontext_t, uc_sigmask) + sizeof(std::uint64_t);
        return reinterpret_cast<std::uintptr_t>(info) - reinterpret_cast<std::uintptr_t>(context) == context_size;
    }

    std::uintptr_t handlers_cfa() const { return reinterpret_cast<std::uintptr_t>(context); }
    std::uintptr_t interrupted_sp() const { return static_cast<std::uintptr_t>(context->uc_mcontext.gregs[REG_RSP]); }

    /// Copies the frame to just below `top`, and adjusts its inner pointer so that rt_sigreturn accepts the copy.
    SignalFrame copy_below(std::uintptr_t top) const {
        constexpr std::uintptr_t xsave_alignment = 64;
        const auto* registers = context->uc_mcontext.fpregs;
        const auto* extension = reinterpret_cast<const _fpx_sw_bytes*>(registers + 1) - 1;
        const std::size_t size = extension->magic1 == FP_XSTATE_MAGIC1 ? extension->extended_size : sizeof *registers;
        const auto start = reinterpret_cast<std::uintptr_t>(context) - sizeof(void*);
        const auto end = reinterpret_cast<std::uintptr_t>(registers) + size;
        const std::uintptr_t shift = (top - end) & -xsave_alignment;
        // Not memcpy, which a sanitizer would check against its idea of the program's stack.
        for (std::uintptr_t at = start; at < end; at += sizeof(std::uint32_t)) {
            *reinterpret_cast<volatile std::uint32_t*>(at + shift) = *reinterpret_cast<const std::uint32_t*>(at);
        }
        const auto moved = [shift]<typename T>(T* old) {
            return reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(old) + shift);
        };
        moved(context)->uc_mcontext.fpregs = moved(context->uc_mcontext.fpregs);
        return {moved(info), moved(context)};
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

/// What a thread was doing when a signal arrived. `syscall` leaves the next instruction's address in rcx. So rcx == rip
/// just after a system call, and rcx == rip + 2 if the kernel has moved rip back to restart it.
class Interruption {
public:
    explicit Interruption(ucontext_t& context) : registers_(context.uc_mcontext.gregs) {}

    /// Whether the thread is returning from a system call or a page fault. A fault, unlike an interrupt, sets the
    /// resume flag (Intel SDM, volume 3, 18.3.1.1).
    template <typename Test>
    bool leaves_kernel(Test /*has_faulted*/) const {
        constexpr greg_t resume_flag = 0x10000;
        return registers_[REG_RCX] == registers_[REG_RIP] || restarts_call() ||
               (registers_[REG_EFL] & resume_flag) != 0;
    }

    bool has_failed_call(int error) const {
        return registers_[REG_RAX] == -error && registers_[REG_RCX] == registers_[REG_RIP];
    }

    bool restarts_call() const { return registers_[REG_RCX] == registers_[REG_RIP] + syscall_size; }
    long call_number() const { return registers_[REG_RAX]; }

    /// The low half of the first argument of the system call that the thread is leaving, or -1 if there is none.
    std::int64_t call_argument() const {
        const bool in_call = registers_[REG_RCX] == registers_[REG_RIP] || restarts_call();
        return in_call ? registers_[REG_RDI] & UINT32_MAX : -1;
    }

    long second_argument() const { return registers_[REG_RSI]; }

    void fail_call(int error) {
        registers_[REG_RIP] += syscall_size;
        registers_[REG_RAX] = -error;
    }

private:
    static constexpr greg_t syscall_size = 2;
    greg_t* registers_;
};

}  // namespace mpisample::arch
