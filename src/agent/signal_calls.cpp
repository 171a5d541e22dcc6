// The program's calls about signal handlers, masks and stacks, answered as if the agent were not there.

#include <sys/auxv.h>
#include <sys/syscall.h>

#include <algorithm>

#include "mpisample/agent/next.hpp"
#include "mpisample/agent/process.hpp"
#include "mpisample/agent/signals.hpp"
#include "mpisample/agent/x86_64.hpp"

namespace mpisample::agent {
namespace {

/// The signals to whose sa_mask we have added the sampling signal.
std::array<bool, NSIG> mask_was_widened;

bool holds_kernel_frame(const stack_t& stack) {
    constexpr unsigned long frame_size_entry = 51;  // AT_MINSIGSTKSZ, since Linux 5.14.
    constexpr unsigned long frame_with_avx512 = 3632;
    constexpr unsigned long handler_entry = 512;
    const int saved_errno = errno;
    const unsigned long frame = getauxval(frame_size_entry);
    errno = saved_errno;
    return (stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size >= std::max(frame, frame_with_avx512) + handler_entry;
}

/// The program's stack stays if our signal's frame fits on it, since its handlers expect to run there.
void choose_signal_stack(SampledThread& thread) {
    if (holds_kernel_frame(thread.wishes.own_stack)) return;
    const stack_t ours{thread.signal_stack().data(), 0, thread.signal_stack().size()};
    system_call(SYS_sigaltstack, &ours, nullptr);
}

int change_mask(NextFunctions::SetMask change, int how, const sigset_t* set, sigset_t* previous) {
    SampledThread* thread = current_thread;
    if (thread == nullptr || !thread->is_sampling()) return change(how, set, previous);
    const bool was_blocked = thread->wishes.blocks_sampling_signal;
    const bool named = set != nullptr && sigismember(set, sampling_signal) == 1;
    sigset_t allowed;
    if (named && how != SIG_UNBLOCK) {
        allowed = *set;
        sigdelset(&allowed, sampling_signal);
    }
    const int result = change(how, named && how != SIG_UNBLOCK ? &allowed : set, previous);
    if (result != 0) return result;
    if (set != nullptr && (named || how == SIG_SETMASK)) {
        thread->wishes.blocks_sampling_signal = named && how != SIG_UNBLOCK;
    }
    if (previous != nullptr && was_blocked) sigaddset(previous, sampling_signal);
    return 0;
}

sighandler_t set_handler(NextFunctions::SetHandler set, int signal, sighandler_t handler, int flags) {
    if (signal != sampling_signal || this_process.channel == nullptr) return set(signal, handler);
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = flags;
    exchange_program_action(&action, &action);
    return action.sa_handler;
}

}  // namespace

void take_over_signals(SampledThread& thread) {
    system_call(SYS_sigaltstack, nullptr, &thread.wishes.own_stack);
    choose_signal_stack(thread);
    mask_sampling_signal(SIG_UNBLOCK);
}

bool give_back_signals(SampledThread& thread) {
    if (thread.wishes.blocks_sampling_signal) mask_sampling_signal(SIG_BLOCK);
    stack_t installed{};
    system_call(SYS_sigaltstack, nullptr, &installed);
    return installed.ss_sp != thread.signal_stack().data() ||
           system_call(SYS_sigaltstack, &thread.wishes.own_stack, nullptr) == 0;
}

MPISAMPLE_INTERPOSE int sigaltstack(const stack_t* stack, stack_t* previous) noexcept {
    SampledThread* thread = current_thread;
    if (thread == nullptr) return next().sigaltstack(stack, previous);
    const stack_t before = thread->wishes.own_stack;
    const stack_t wanted = stack != nullptr ? *stack : before;
    // No sample may arrive while there is no stack for it.
    const bool was_blocked = mask_sampling_signal(SIG_BLOCK);
    const int result = next().sigaltstack(stack, previous);
    if (result == 0 && previous != nullptr && previous->ss_sp == thread->signal_stack().data()) *previous = before;
    if (result == 0 && stack != nullptr && this_process.is_own()) {
        thread->wishes.own_stack = (wanted.ss_flags & SS_DISABLE) != 0 ? SignalWishes().own_stack : wanted;
        choose_signal_stack(*thread);
    }
    if (!was_blocked) mask_sampling_signal(SIG_UNBLOCK);
    return result;
}

MPISAMPLE_INTERPOSE int sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
    return change_mask(next().sigprocmask, how, set, previous);
}

MPISAMPLE_INTERPOSE int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
    return change_mask(next().pthread_sigmask, how, set, previous);
}

MPISAMPLE_INTERPOSE int sigaction(int signal, const struct sigaction* action, struct sigaction* previous) noexcept {
    if (signal == sampling_signal && this_process.channel != nullptr) {
        exchange_program_action(action, previous);
        return 0;
    }
    // A sample must not land on top of a handler that was given just enough stack for itself.
    const bool widen = action != nullptr && (action->sa_flags & SA_ONSTACK) != 0 &&
                       sigismember(&action->sa_mask, sampling_signal) == 0;
    struct sigaction widened;
    if (widen) {
        widened = *action;
        sigaddset(&widened.sa_mask, sampling_signal);
    }
    const int result = next().sigaction(signal, widen ? &widened : action, previous);
    if (result != 0 || signal <= 0 || signal >= NSIG) return result;
    if (previous != nullptr && mask_was_widened[signal]) sigdelset(&previous->sa_mask, sampling_signal);
    if (action != nullptr) mask_was_widened[signal] = widen;
    return 0;
}

MPISAMPLE_INTERPOSE sighandler_t signal(int number, sighandler_t handler) noexcept {
    return set_handler(next().signal, number, handler, SA_RESTART);
}

/// What signal() means in strict ISO C.
MPISAMPLE_INTERPOSE sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
    return set_handler(next().sysv_signal, number, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER));
}

}  // namespace mpisample::agent
