// The program's calls about signal handlers and masks, answered as if the agent were not there.

#include "mpisample/agent/next.hpp"
#include "mpisample/agent/process.hpp"
#include "mpisample/agent/signal_stacks.hpp"
#include "mpisample/agent/signals.hpp"

namespace mpisample::agent {
namespace {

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
    if (signal != sampling_signal || this_process.channel == nullptr)
        return as_program_sees(signal, set(signal, handler));
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = flags;
    exchange_program_action(&action, &action);
    return action.sa_handler;
}

}  // namespace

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
    return change_action(signal, action, previous);
}

MPISAMPLE_INTERPOSE sighandler_t signal(int number, sighandler_t handler) noexcept {
    return set_handler(next().signal, number, handler, SA_RESTART);
}

/// What signal() means in strict ISO C.
MPISAMPLE_INTERPOSE sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
    return set_handler(next().sysv_signal, number, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER));
}

}  // namespace mpisample::agent
