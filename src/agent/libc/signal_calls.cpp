// Interposes the functions that set signal handlers, so that they behave as if the agent were not there. Inside libc
// they all call an internal sigaction that cannot be interposed, so each is reimplemented on top of change_action().

#include "agent/process/next.hpp"
#include "agent/process/process.hpp"
#include "agent/sampling/signal_masks.hpp"
#include "agent/sampling/signal_stacks.hpp"
#include "agent/sampling/signals.hpp"

namespace mpisample::agent {
namespace {

/// The signals for which siginterrupt() has asked that signal() leave out SA_RESTART.
std::atomic<std::uint64_t> interrupting_signals;

sighandler_t set_handler(int signal, sighandler_t handler, unsigned flags, bool masks_itself = false) {
    struct sigaction action {};
    if (handler == SIG_ERR || (masks_itself && sigaddset(&action.sa_mask, signal) != 0)) {
        errno = EINVAL;
        return SIG_ERR;
    }
    action.sa_handler = handler;
    action.sa_flags = static_cast<int>(flags);
    return change_action(signal, &action, &action) == 0 ? action.sa_handler : SIG_ERR;
}

sighandler_t set_bsd_handler(int signal, sighandler_t handler) {
    const bool interrupts = signal > 0 && signal < NSIG && (interrupting_signals & signal_bit(signal)) != 0;
    return set_handler(signal, handler, interrupts ? 0 : SA_RESTART, true);
}

sighandler_t set_sysv_handler(int signal, sighandler_t handler) {
    return set_handler(signal, handler, SA_RESETHAND | SA_NODEFER | SA_INTERRUPT);
}

}  // namespace

MPISAMPLE_INTERPOSE int sigaction(int signal, const struct sigaction* action, struct sigaction* previous) noexcept {
    return change_action(signal, action, previous);
}

MPISAMPLE_INTERPOSE int __sigaction(int signal, const struct sigaction* action, struct sigaction* previous) noexcept {
    return change_action(signal, action, previous);
}

MPISAMPLE_INTERPOSE sighandler_t signal(int number, sighandler_t handler) noexcept {
    return set_bsd_handler(number, handler);
}

MPISAMPLE_INTERPOSE sighandler_t bsd_signal(int number, sighandler_t handler) noexcept {
    return set_bsd_handler(number, handler);
}

MPISAMPLE_INTERPOSE sighandler_t ssignal(int number, sighandler_t handler) noexcept {
    return set_bsd_handler(number, handler);
}

MPISAMPLE_INTERPOSE sighandler_t sysv_signal(int number, sighandler_t handler) noexcept {
    return set_sysv_handler(number, handler);
}

/// In strict ISO C mode, <signal.h> redirects signal() to this.
MPISAMPLE_INTERPOSE sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
    return set_sysv_handler(number, handler);
}

MPISAMPLE_INTERPOSE int sigignore(int signal) noexcept {
    return set_handler(signal, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

MPISAMPLE_INTERPOSE sighandler_t sigset(int signal, sighandler_t handler) noexcept {
    const bool holds = handler == SIG_HOLD;
    struct sigaction action {};
    action.sa_handler = handler;
    sigset_t only{}, mask;
    if (sigaddset(&only, signal) != 0 || change_action(signal, holds ? nullptr : &action, &action) != 0 ||
        change_program_mask(holds ? SIG_BLOCK : SIG_UNBLOCK, &only, &mask) != 0) {
        return SIG_ERR;
    }
    return sigismember(&mask, signal) == 1 ? SIG_HOLD : action.sa_handler;
}

MPISAMPLE_INTERPOSE int siginterrupt(int signal, int interrupts) noexcept {
    struct sigaction action {};
    if (change_action(signal, nullptr, &action) != 0) return -1;
    if (interrupts != 0) {
        interrupting_signals |= signal_bit(signal);
        action.sa_flags &= ~SA_RESTART;
    } else {
        interrupting_signals &= ~signal_bit(signal);
        action.sa_flags |= SA_RESTART;
    }
    return change_action(signal, &action, nullptr);
}

/// BSD's struct sigvec, which glibc serves only to old binaries.
struct BsdAction {
    enum { on_stack = 1, interrupts = 2, resets = 4 };
    sighandler_t handler;
    int mask;
    int flags;
};

/// agent_entries.S exports it as sigvec.
extern "C" int mpisample_sigvec(int signal, const BsdAction* wanted, BsdAction* previous) {
    struct sigaction action {};
    if (wanted != nullptr) {
        action.sa_handler = wanted->handler;
        action.sa_mask = from_bsd_mask(wanted->mask);
        if ((wanted->flags & BsdAction::on_stack) != 0) action.sa_flags |= SA_ONSTACK;
        if ((wanted->flags & BsdAction::interrupts) == 0) action.sa_flags |= SA_RESTART;
        if ((wanted->flags & BsdAction::resets) != 0) action.sa_flags |= static_cast<int>(SA_RESETHAND);
    }
    if (change_action(signal, wanted != nullptr ? &action : nullptr, &action) != 0) return -1;
    if (previous == nullptr) return 0;
    *previous = {action.sa_handler, static_cast<int>(action.sa_mask.__val[0]), 0};
    if ((action.sa_flags & SA_ONSTACK) != 0) previous->flags |= BsdAction::on_stack;
    if ((action.sa_flags & SA_RESTART) == 0) previous->flags |= BsdAction::interrupts;
    if ((action.sa_flags & SA_RESETHAND) != 0) previous->flags |= BsdAction::resets;
    return 0;
}

}  // namespace mpisample::agent
