// Interposes libc's syscall(), through which a program could otherwise bypass the agent's other interposed functions.

#include <sys/mman.h>
#include <sys/syscall.h>

#include "agent/libc/exec_calls.hpp"
#include "agent/libc/seccomp.hpp"
#include "agent/loader/link_maps.hpp"
#include "agent/process/next.hpp"
#include "agent/sampling/signal_masks.hpp"
#include "agent/sampling/signal_stacks.hpp"
#include "agent/sampling/signals.hpp"
#include "arch/registers.hpp"
#include "arch/signal_context.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent {
namespace {

/// Handles rt_sigaction like sigaction(). The caller's sa_restorer is replaced by libc's, which is harmless: every
/// restorer only calls rt_sigreturn.
[[gnu::noinline]] long change_raw_action(int signal, const arch::KernelAction* wanted, arch::KernelAction* previous,
                                         long size) {
    const auto address = reinterpret_cast<std::uintptr_t>(wanted);
    const bool is_readable_action =
        wanted == nullptr || (is_readable(address) && is_readable(address + offsetof(arch::KernelAction, mask)));
    // Arguments that libc's sigaction would reject or crash on go straight to the kernel.
    if (!is_readable_action || is_libcs_signal(signal) || size != sizeof wanted->mask)
        return with_errno(system_call(SYS_rt_sigaction, signal, wanted, previous, size));
    struct sigaction action {};
    if (wanted != nullptr) {
        action.sa_handler = wanted->handler;
        action.sa_flags = static_cast<int>(wanted->flags);
        action.sa_mask.__val[0] = wanted->mask;
    }
    if (change_action(signal, wanted != nullptr ? &action : nullptr, &action) != 0) return -1;
    if (previous == nullptr) return 0;
    if (with_errno(system_call(SYS_rt_sigaction, signal, nullptr, previous, size)) != 0) return -1;
    *previous = {action.sa_handler, static_cast<unsigned>(action.sa_flags), action.sa_restorer,
                 action.sa_mask.__val[0]};
    return 0;
}

[[gnu::noinline]] long change_raw_mask(long how, long set, long previous, long size) {
    const RealMask mask;
    return with_errno(system_call(SYS_rt_sigprocmask, how, set, previous, size));
}

}  // namespace

MPISAMPLE_INTERPOSE long interposed_syscall(long, long, long, long, long, long, long) __asm__("syscall");

long interposed_syscall(long number, long first, long second, long third, long fourth, long fifth, long sixth) {
    const auto pass_on = [=] {
        // On a CPU with a link register, libc's syscall() keeps its return address there, so the wrapper could not
        // unwind a thread that sleeps in it.
        if (arch::has_link_register && number == SYS_futex)
            return with_errno(arch::raw_system_call(number, first, second, third, fourth, fifth, sixth));
        return next().syscall(number, first, second, third, fourth, fifth, sixth);
    };
    if (system_calls_are_forbidden) return pass_on();
    switch (number) {
        case SYS_rt_sigaction:
            return change_raw_action(static_cast<int>(first), reinterpret_cast<const arch::KernelAction*>(second),
                                     reinterpret_cast<arch::KernelAction*>(third), fourth);
        case SYS_rt_sigprocmask: return change_raw_mask(first, second, third, fourth);
        case SYS_sigaltstack:
            return change_signal_stack(reinterpret_cast<const stack_t*>(first), reinterpret_cast<stack_t*>(second));
        case SYS_execve:
        case SYS_execveat: return raw_exec(number, first, second, third, fourth, fifth);
        case SYS_mlockall: return mlockall(static_cast<int>(first));
        case SYS_seccomp: before_seccomp(first, second, third); return pass_on();
        case SYS_prctl: before_prctl(first, second, third); return pass_on();
        default: return pass_on();
    }
}

}  // namespace mpisample::agent
