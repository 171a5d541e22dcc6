#include "mpisample/agent/signal_stacks.hpp"

#include <sys/syscall.h>

#include "mpisample/agent/next.hpp"
#include "mpisample/agent/process.hpp"
#include "mpisample/agent/services.hpp"
#include "mpisample/agent/signals.hpp"
#include "mpisample/agent/x86_64.hpp"
#include "mpisample/unwind/arch.hpp"

namespace mpisample::agent {
namespace {

/// The program's actions with SA_ONSTACK, for which the kernel calls relay().
std::array<struct sigaction, NSIG> relayed_actions;

stack_t agents_stack(SampledThread& thread) {
    return {thread.signal_stack().data(), 0, thread.signal_stack().size()};
}

bool lies_on(const stack_t& stack, std::uintptr_t address) {
    return address - reinterpret_cast<std::uintptr_t>(stack.ss_sp) < stack.ss_size;
}

std::uintptr_t address_of(const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

void relay(int signal, siginfo_t* info, void* context) {
    const struct sigaction& action = relayed_actions[signal];
    // A handler that has learned of this one by a raw system call may pass its signal on by an ordinary call.
    const bool from_kernel = address_of(__builtin_frame_address(0)) + 2 * sizeof(void*) == address_of(context);
    if (!from_kernel) return action.sa_sigaction(signal, info, context);
    run_program_handler(action, signal, info, static_cast<ucontext_t*>(context));
}

bool is_relay(sighandler_t handler) {
    return reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(relay);
}

}  // namespace

void install_signal_stack(SampledThread& thread) {
    const stack_t ours = agents_stack(thread);
    system_call(SYS_sigaltstack, &ours, &thread.wishes.own_stack);
}

bool remove_signal_stack(SampledThread& thread) {
    stack_t installed{};
    system_call(SYS_sigaltstack, nullptr, &installed);
    return installed.ss_sp != agents_stack(thread).ss_sp ||
           system_call(SYS_sigaltstack, &thread.wishes.own_stack, nullptr) == 0;
}

void run_program_handler(const struct sigaction& action, int signal, siginfo_t* info, ucontext_t* context) {
    SignalFrame frame{info, context};
    const std::uintptr_t sp = frame.interrupted_sp();
    SampledThread* thread = current_thread;
    if (thread != nullptr && thread->is_on_signal_stack(address_of(context)) && !thread->is_on_signal_stack(sp)) {
        const stack_t& own = thread->wishes.own_stack;
        const bool enters_own = (action.sa_flags & SA_ONSTACK) != 0 && own.ss_size != 0 && !lies_on(own, sp);
        // Go finds our stack by a raw system call and counts on it, since its own stacks are tiny.
        const bool stays = (action.sa_flags & SA_ONSTACK) != 0 && own.ss_size == 0 && !thread->is_on_thread_stack(sp);
        if (!stays) frame = frame.copy_below(enters_own ? address_of(own.ss_sp) + own.ss_size : sp - unwind::red_zone);
    }
    sigset_t mask = action.sa_mask;
    if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, signal);
    mask.__val[0] |= context->uc_sigmask.__val[0];
    mpisample_enter_handler(signal, frame.info, frame.context, action.sa_sigaction, &mask);
}

int change_action(int signal, const struct sigaction* action, struct sigaction* previous) {
    if (signal <= 0 || signal >= NSIG) return next().sigaction(signal, action, previous);
    const struct sigaction before = relayed_actions[signal];
    struct sigaction relaying;
    const bool is_vfork_child = this_process.channel != nullptr && !this_process.is_own();
    if (action != nullptr && (action->sa_flags & SA_ONSTACK) != 0 && is_handler(action->sa_handler) &&
        !is_relay(action->sa_handler) && !is_vfork_child) {
        relaying = relayed_actions[signal] = *action;
        relaying.sa_sigaction = relay;
        relaying.sa_flags |= SA_SIGINFO;
        sigfillset(&relaying.sa_mask);
        action = &relaying;
    }
    // Straight to libc: a sanitizer would put a handler of its own between the kernel and ours.
    const int result = (action == &relaying ? __sigaction : next().sigaction)(signal, action, previous);
    if (result == 0 && previous != nullptr && is_relay(previous->sa_handler)) *previous = before;
    return result;
}

sighandler_t as_program_sees(int signal, sighandler_t handler) {
    return is_relay(handler) ? relayed_actions[signal].sa_handler : handler;
}

bool is_on_programs_signal_stack() {
    return current_thread != nullptr &&
           lies_on(current_thread->wishes.own_stack, address_of(__builtin_frame_address(0)));
}

/// Weak, since the MPI wrappers bring their own.
MPISAMPLE_INTERPOSE [[gnu::weak]] void __longjmp_chk(sigjmp_buf place, int value) noexcept {
    (is_on_programs_signal_stack() ? siglongjmp : next().checked_longjmp)(place, value);
}

MPISAMPLE_INTERPOSE int sigaltstack(const stack_t* stack, stack_t* previous) noexcept {
    SampledThread* thread = current_thread;
    if (thread == nullptr) return next().sigaltstack(stack, previous);
    // The kernel answers, and checks the arguments, with the program's stack in place for a moment.
    const AllSignalsBlocked blocked;
    stack_t& own = thread->wishes.own_stack;
    const bool swapped = remove_signal_stack(*thread);
    const long result = system_call(SYS_sigaltstack, stack, previous);
    if (swapped && this_process.is_own() && system_call(SYS_sigaltstack, nullptr, &own) == 0) {
        own.ss_flags &= ~SS_ONSTACK;
        const stack_t ours = agents_stack(*thread);
        // The kernel does not change the stack that it finds the caller on, so call from ours.
        mpisample_call_on_stack([](void* wanted) { system_call(SYS_sigaltstack, wanted, nullptr); },
                                const_cast<stack_t*>(&ours), thread->signal_stack().data() + ours.ss_size);
    }
    if (result < 0) errno = static_cast<int>(-result);
    return result < 0 ? -1 : 0;
}

}  // namespace mpisample::agent
