// The handler of the sampling signal. It takes a sample if the signal comes from one of our triggers, and otherwise
// acts as the program has asked for that signal.

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>

#include "agent/process/next.hpp"
#include "agent/process/process.hpp"
#include "agent/sampling/signal_stacks.hpp"
#include "agent/sampling/signals.hpp"
#include "arch/calls.hpp"
#include "arch/signal_context.hpp"
#include "arch/system_call.hpp"
#include "base/clock.hpp"

namespace mpisample::agent {
namespace {

constexpr std::size_t kernel_mask_size = sizeof(std::uint64_t);

struct sigaction program_action;

struct SampleRequest {
    SampledThread* thread;
    Triggers::Source source;
    ucontext_t* context;
};

void serve_request(void* data) {
    const auto& request = *static_cast<SampleRequest*>(data);
    const int saved_errno = errno;
    request.thread->take_sample(request.source, *request.context);
    errno = saved_errno;
}

void make_pending_again(siginfo_t& info) {
    const long pid = system_call(SYS_getpid);
    if (info.si_code == SI_TKILL) {
        system_call(SYS_rt_tgsigqueueinfo, pid, system_call(SYS_gettid), sampling_signal, &info);
    } else if (system_call(SYS_rt_sigqueueinfo, pid, sampling_signal, &info) != 0) {
        system_call(SYS_kill, pid, sampling_signal);
    }
}

/// For a signal that is meant for the program, which believes it to be blocked. The signal must stay pending, so the
/// agent really blocks it, and stops sampling this thread.
void leave_pending(SampledThread& thread, siginfo_t& info, ucontext_t& context) {
    thread.stop_sampling();
    thread.requested.blocks_sampling_signal = false;
    sigaddset(&context.uc_sigmask, sampling_signal);
    make_pending_again(info);
}

void serve_program(siginfo_t* info, ucontext_t* context) {
    const struct sigaction action = program_action;
    if (!is_handler(action.sa_handler)) return;
    if ((action.sa_flags & SA_RESETHAND) != 0) program_action.sa_handler = SIG_DFL;
    run_program_handler(action, sampling_signal, info, context);
}

void handle_sampling_signal(int /*signal*/, siginfo_t* info, void* data) {
    auto* const context = static_cast<ucontext_t*>(data);
    SampledThread* const thread = current_thread;
    const bool is_sampling = thread != nullptr && thread->is_sampling();
    SampleRequest request{thread, Triggers::source_of(*info), context};
    if (arch::Interruption(*context).has_failed_call(EINTR)) ++thread_signals.calls_interrupted;
    if (request.source == Triggers::Source::foreign) {
        const bool blocked = is_sampling && thread->requested.blocks_sampling_signal && this_process.is_own();
        return blocked ? leave_pending(*thread, *info, *context) : serve_program(info, context);
    }
    if (!is_sampling) return;
    // The program may have replaced our alternate stack by a raw system call, with one that has room for little more
    // than the kernel's signal frame. In that case, switch to ours.
    const std::span stack = thread->signal_stack();
    if (thread->is_on_signal_stack(reinterpret_cast<std::uintptr_t>(&request))) {
        serve_request(&request);
    } else {
        mpisample_call_on_stack(serve_request, &request, stack.data() + stack.size());
    }
}

void set_kernel_action() {
    struct sigaction action {};
    action.sa_sigaction = handle_sampling_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | (program_action.sa_flags & SA_INTERRUPT) |
                      (is_handler(program_action.sa_handler) ? program_action.sa_flags & SA_RESTART : SA_RESTART);
    action.sa_mask.__val[0] = ~0UL;  // Also blocks libc's cancellation signal, which sigfillset leaves out.
    next().libc_sigaction(sampling_signal, &action, nullptr);
}

bool take_pending(siginfo_t& info) {
    const std::uint64_t bit = signal_bit(sampling_signal);
    const timespec at_once{};
    return system_call(SYS_rt_sigtimedwait, &bit, &info, &at_once, kernel_mask_size) == sampling_signal;
}

/// POSIX requires a pending signal to be discarded when its action is set to ignore it.
void discard_pending() {
    for (siginfo_t info; take_pending(info);) {
    }
}

/// Whether the call is one that a handler without SA_RESTART makes fail with EINTR. See the list in signal(7).
bool can_fail_by_signal(const arch::Interruption& interruption) {
    static constexpr std::array calls{SYS_read,    SYS_readv,  SYS_write,   SYS_writev,  SYS_ioctl,   SYS_openat,
                                      SYS_wait4,   SYS_waitid, SYS_accept,  SYS_accept4, SYS_connect, SYS_recvfrom,
                                      SYS_recvmsg, SYS_sendto, SYS_sendmsg, SYS_flock,   SYS_fcntl};
    const long operation = interruption.second_argument() & FUTEX_CMD_MASK;
    if (interruption.call_number() == SYS_futex) return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    return std::find(calls.begin(), calls.end(), interruption.call_number()) != calls.end();
}

}  // namespace

constinit thread_local ThreadSignals thread_signals{};

void install_sampling_handler() {
    next().libc_sigaction(sampling_signal, nullptr, &program_action);
    set_kernel_action();
}

void remove_sampling_handler() {
    // Ignoring the signal for a moment discards the samples that are pending, on all threads.
    struct sigaction ignoring {};
    ignoring.sa_handler = SIG_IGN;
    next().libc_sigaction(sampling_signal, &ignoring, nullptr);
    next().libc_sigaction(sampling_signal, &program_action, nullptr);
    program_action = {};
}

void exchange_program_action(const struct sigaction* wanted, struct sigaction* previous) {
    struct sigaction before = program_action;
    if (!this_process.is_own()) {
        // A child of vfork or of a raw clone is not sampled, and has its own signal actions. It may share our memory,
        // so it must not change `program_action`.
        struct sigaction installed {};
        next().libc_sigaction(sampling_signal, wanted, &installed);
        if (installed.sa_sigaction != handle_sampling_signal) before = installed;
    } else if (wanted != nullptr) {
        program_action = *wanted;
        set_kernel_action();
        // Adjust the copy as libc and the kernel would have, so that the program reads back what it expects.
        arch::KernelAction installed{};
        system_call(SYS_rt_sigaction, sampling_signal, nullptr, &installed, kernel_mask_size);
        program_action.sa_restorer = installed.restorer;
        program_action.sa_flags &= ~SA_INTERRUPT;  // It does nothing, and Linux drops it from 5.11 on.
        program_action.sa_flags |=
            static_cast<int>(installed.flags & (arch::KernelAction::has_restorer | SA_INTERRUPT));
        program_action.sa_mask.__val[0] &= ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
        if (!is_handler(program_action.sa_handler)) discard_pending();
    }
    if (previous != nullptr) *previous = before;
}

bool ignores_sampling_signal() {
    if (this_process.channel == nullptr || program_action.sa_handler != SIG_IGN) return false;
    struct sigaction installed {};
    next().libc_sigaction(sampling_signal, nullptr, &installed);
    return installed.sa_sigaction == handle_sampling_signal;
}

bool drop_pending_samples() {
    for (siginfo_t info; take_pending(info);) {
        if (is_sample(info)) continue;
        make_pending_again(info);
        return true;
    }
    return false;
}

void log_received_signal(const siginfo_t& info) {
    if (this_process.channel == nullptr || (info.si_code != SI_USER && info.si_code != SI_QUEUE)) return;
    channel::Receipts& receipts = this_process.channel->receipts;
    if (receipts.receiver == system_call(SYS_getpid)) receipts.add(info.si_signo, info.si_pid, base::monotonic_ns());
}

bool mask_sampling_signal(int how) {
    const std::uint64_t bit = signal_bit(sampling_signal);
    std::uint64_t before = 0;
    system_call(SYS_rt_sigprocmask, how, &bit, &before, kernel_mask_size);
    return (before & bit) != 0;
}

void keep_call_interrupted(ucontext_t& context) {
    arch::Interruption interruption(context);
    if (!interruption.restarts_call() || !can_fail_by_signal(interruption)) return;
    std::uint64_t pending = 0;
    system_call(SYS_rt_sigpending, &pending, kernel_mask_size);
    for (pending &= ~context.uc_sigmask.__val[0]; pending != 0; pending &= pending - 1) {
        const int signal = std::countr_zero(pending) + 1;
        arch::KernelAction action{};
        system_call(SYS_rt_sigaction, signal, nullptr, &action, kernel_mask_size);
        if (signal == sampling_signal || !is_handler(action.handler)) continue;
        if ((action.flags & SA_RESTART) == 0) interruption.fail_call(EINTR);
        return;
    }
}

ProgramSignalState::ProgramSignalState() : ignored_(ignores_sampling_signal()) {
    if (ignored_) next().libc_sigaction(sampling_signal, &program_action, nullptr);
}

ProgramSignalState::~ProgramSignalState() {
    if (ignored_) set_kernel_action();
}

}  // namespace mpisample::agent
