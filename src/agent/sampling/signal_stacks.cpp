#include "agent/sampling/signal_stacks.hpp"

#include <sys/syscall.h>

#include "agent/process/next.hpp"
#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "agent/sampling/signals.hpp"
#include "arch/calls.hpp"
#include "arch/signal_context.hpp"
#include "arch/system_call.hpp"
#include "unwind/arch.hpp"

namespace mpisample::agent {
namespace {

/// The program's action for a signal whose handler in the kernel is one of our relays.
struct RelayedAction {
    void (*handler)(int, siginfo_t*, void*);
    int flags;
    std::uint64_t mask;
};
std::array<RelayedAction, NSIG> relayed_actions;

/// The Go runtime finds our alternate stack by a raw system call, and relies on its handlers running there, since
/// goroutine stacks are tiny.
std::atomic<bool> has_go_runtime;

/// Recognises Go by the flags and the full mask with which it handles SIGURG, its signal for preemption. See setsig()
/// in its runtime/os_linux.go.
bool is_action_of_go(int signal, const struct sigaction& action) {
    constexpr int flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    return signal == sampling_signal && (action.sa_flags & flags) == flags &&
           static_cast<std::uint32_t>(~action.sa_mask.__val[0] << 1) == 0;
}

stack_t agents_stack(SampledThread& thread) {
    return {thread.signal_stack().data(), 0, thread.signal_stack().size()};
}

bool lies_on(const stack_t& stack, std::uintptr_t address) {
    return address - reinterpret_cast<std::uintptr_t>(stack.ss_sp) < stack.ss_size;
}

std::uintptr_t address_of(const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

void note_handler(int signal, arch::SignalFrame frame) {
    ++thread_signals.handlers_run;
    thread_signals.latest_handled = signal_bit(signal);
    if (frame.is_kernels()) log_received_signal(*frame.info);
}

/// The relay for an action without SA_ONSTACK. It ends in a tail call, so it leaves no frame under the handler.
void relay_in_place(int signal, siginfo_t* info, void* context) {
    note_handler(signal, {info, static_cast<ucontext_t*>(context)});
    relayed_actions[signal].handler(signal, info, context);
}

/// The relay for an action with SA_ONSTACK.
void relay(int signal, siginfo_t* info, void* context) {
    // Another handler may have read our address by a raw system call, and chain to us by an ordinary call. There is
    // then no signal frame to move.
    const bool from_kernel =
        arch::callers_stack_pointer() == arch::SignalFrame{info, static_cast<ucontext_t*>(context)}.handlers_cfa();
    if (!from_kernel) return relay_in_place(signal, info, context);
    struct sigaction action {};
    action.sa_sigaction = relayed_actions[signal].handler;
    action.sa_flags = relayed_actions[signal].flags;
    action.sa_mask.__val[0] = relayed_actions[signal].mask;
    run_program_handler(action, signal, info, static_cast<ucontext_t*>(context));
}

bool is_relay(sighandler_t handler) {
    void* const address = reinterpret_cast<void*>(handler);
    return address == reinterpret_cast<void*>(relay) || address == reinterpret_cast<void*>(relay_in_place);
}

}  // namespace

void install_signal_stack(SampledThread& thread) {
    const stack_t ours = agents_stack(thread);
    system_call(SYS_sigaltstack, &ours, &thread.requested.own_stack);
}

bool remove_signal_stack(SampledThread& thread) {
    stack_t installed{};
    system_call(SYS_sigaltstack, nullptr, &installed);
    return installed.ss_sp != agents_stack(thread).ss_sp ||
           system_call(SYS_sigaltstack, &thread.requested.own_stack, nullptr) == 0;
}

void run_program_handler(const struct sigaction& action, int signal, siginfo_t* info, ucontext_t* context) {
    arch::SignalFrame frame{info, context};
    const std::uintptr_t sp = frame.interrupted_sp();
    note_handler(signal, frame);
    SampledThread* thread = current_thread;
    const bool wants_signal_stack = (action.sa_flags & SA_ONSTACK) != 0;
    if (thread != nullptr && thread->is_on_signal_stack(address_of(context)) && !thread->is_on_signal_stack(sp)) {
        const stack_t& own = thread->requested.own_stack;
        const bool enters_own = wants_signal_stack && own.ss_size != 0 && !lies_on(own, sp);
        const bool stays = wants_signal_stack && own.ss_size == 0 && has_go_runtime && !thread->is_on_thread_stack(sp);
        if (!stays) frame = frame.copy_below(enters_own ? address_of(own.ss_sp) + own.ss_size : sp - unwind::red_zone);
    } else if (!wants_signal_stack && lies_on(context->uc_stack, address_of(context)) &&
               !lies_on(context->uc_stack, sp)) {
        frame = frame.copy_below(sp - unwind::red_zone);  // Only our own SA_ONSTACK put it on the alternate stack.
    }
    sigset_t mask = action.sa_mask;
    if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, signal);
    mask.__val[0] |= context->uc_sigmask.__val[0];
    mpisample_enter_handler(signal, frame.info, frame.context, action.sa_sigaction, &mask);
}

int change_action(int signal, const struct sigaction* action, struct sigaction* previous) {
    if (signal <= 0 || signal >= NSIG) return next().sigaction(signal, action, previous);
    if (action != nullptr && is_action_of_go(signal, *action)) has_go_runtime = true;
    if (signal == sampling_signal && this_process.channel != nullptr) {
        exchange_program_action(action, previous);
        return 0;
    }
    const RelayedAction before = relayed_actions[signal];
    struct sigaction relaying;
    auto* change = next().sigaction;
    const bool keeps_out = this_process.channel != nullptr && !this_process.is_own();
    if (action != nullptr && is_handler(action->sa_handler) && !is_relay(action->sa_handler) && !keeps_out) {
        const std::uint64_t mask = action->sa_mask.__val[0] & ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
        relayed_actions[signal] = {action->sa_sigaction, action->sa_flags, mask};
        relaying = *action;
        relaying.sa_sigaction = relay_in_place;
        relaying.sa_flags |= SA_SIGINFO;
        if ((action->sa_flags & SA_ONSTACK) != 0) {
            relaying.sa_sigaction = relay;
            sigfillset(&relaying.sa_mask);
            change = next().libc_sigaction;  // A sanitizer would put a handler of its own between the kernel and ours.
        }
        action = &relaying;
    }
    const int result = change(signal, action, previous);
    if (result != 0 || previous == nullptr) return result;
    // SA_RESETHAND resets only the handler, so the kernel still has the relay's flags and mask.
    const bool was_reset = previous->sa_handler == SIG_DFL && (previous->sa_flags & before.flags & SA_RESETHAND) != 0;
    if (!was_reset && !is_relay(previous->sa_handler)) return 0;
    if (!was_reset) previous->sa_sigaction = before.handler;
    previous->sa_flags &= before.flags | ~SA_SIGINFO;
    previous->sa_mask.__val[0] = before.mask;
    return 0;
}

void remove_relays() {
    for (int signal = 1; signal < NSIG; ++signal) {
        struct sigaction action {};
        if (next().libc_sigaction(signal, nullptr, &action) != 0 || !is_relay(action.sa_handler)) continue;
        action.sa_sigaction = relayed_actions[signal].handler;
        action.sa_flags = relayed_actions[signal].flags;
        action.sa_mask.__val[0] = relayed_actions[signal].mask;
        next().libc_sigaction(signal, &action, nullptr);
    }
    // Leave our stack in place if the program has none of its own, since it may rely on ours, as Go does.
    if (current_thread != nullptr && current_thread->requested.own_stack.ss_size != 0)
        remove_signal_stack(*current_thread);
}

[[gnu::noinline]] bool has_unknown_handler() {
    constexpr std::uint64_t faults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGFPE) |
                                     signal_bit(SIGILL) | signal_bit(SIGTRAP) | signal_bit(SIGABRT);
    for (int signal = 1; signal < NSIG; ++signal) {
        if (signal == sampling_signal || is_libcs_signal(signal) || (signal_bit(signal) & faults) != 0) continue;
        arch::KernelAction action{};
        system_call(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask);
        if (is_handler(action.handler) && !is_relay(action.handler)) return true;
    }
    return false;
}

bool is_on_programs_signal_stack() {
    return current_thread != nullptr &&
           lies_on(current_thread->requested.own_stack, address_of(__builtin_frame_address(0)));
}

int change_signal_stack(const stack_t* stack, stack_t* previous) {
    SampledThread* thread = current_thread;
    if (thread == nullptr) return next().sigaltstack(stack, previous);
    if (system_calls_are_forbidden) {
        // The agent has withdrawn, but could restore the program's stack only on the thread that installed the filter.
        // On the others the kernel still reports ours.
        const int result = next().sigaltstack(stack, previous);
        if (result == 0 && previous != nullptr && previous->ss_sp == agents_stack(*thread).ss_sp)
            *previous = thread->requested.own_stack;
        return result;
    }
    // Install the program's stack for a moment, so that the kernel itself validates the arguments and answers.
    const AllSignalsBlocked blocked;
    stack_t& own = thread->requested.own_stack;
    const bool swapped = remove_signal_stack(*thread);
    const long result = system_call(SYS_sigaltstack, stack, previous);
    if (swapped && this_process.is_own() && system_call(SYS_sigaltstack, nullptr, &own) == 0) {
        own.ss_flags &= ~SS_ONSTACK;
        const stack_t ours = agents_stack(*thread);
        // sigaltstack fails with EPERM if the caller is on the current alternate stack, so make the call from ours.
        mpisample_call_on_stack([](void* wanted) { system_call(SYS_sigaltstack, wanted, nullptr); },
                                const_cast<stack_t*>(&ours), thread->signal_stack().data() + ours.ss_size);
    }
    if (result < 0) errno = static_cast<int>(-result);
    return result < 0 ? -1 : 0;
}

MPISAMPLE_INTERPOSE int sigaltstack(const stack_t* stack, stack_t* previous) noexcept {
    return change_signal_stack(stack, previous);
}

}  // namespace mpisample::agent
