// Interposes the functions that change the signal mask, so that they behave as if the agent were not there.

#include "agent/sampling/signal_masks.hpp"

#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "agent/process/next.hpp"
#include "agent/process/process.hpp"
#include "agent/sampling/signals.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent {
namespace {

/// The child of a vfork has its own signal mask, but shares the parent's thread state, which it must not change. This
/// is the pid of such a child once it has stopped pretending.
constinit thread_local long child_with_real_mask = 0;

std::atomic<bool> has_signalfd_for_samples;

bool stop_pretending() {
    if (!pretends_to_block()) return false;
    mask_sampling_signal(SIG_BLOCK);
    if (this_process.is_own()) {
        current_thread->requested.blocks_sampling_signal = false;
    } else {
        child_with_real_mask = system_call(SYS_getpid);
    }
    return true;
}

std::uint64_t kernel_mask() {
    std::uint64_t mask = 0;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
    return mask;
}

/// While the signal is really blocked, samples stay pending, and the program's signalfd would read them. So if it has
/// one for that signal, the agent stops sampling this thread.
void end_samples_for_signalfd() {
    if (!has_signalfd_for_samples || current_thread == nullptr || !this_process.is_own()) return;
    current_thread->stop_sampling();
    drop_pending_samples();
}

/// Whether a request to block the sampling signal can be merely recorded. It cannot if the signal is already really
/// blocked. Nor can it inside a signal handler, whose return restores the old mask without the agent noticing. The
/// thread counts as inside a handler while the signal that it handled last is still blocked.
bool can_pretend() {
    const std::uint64_t mask = kernel_mask();
    thread_signals.latest_handled &= mask;
    return (mask & (signal_bit(sampling_signal) | thread_signals.latest_handled)) == 0;
}

int change_mask(NextFunctions::SetMask change, int how, const sigset_t* set, sigset_t* previous) {
    SampledThread* thread = current_thread;
    if (thread == nullptr || !thread->is_sampling()) return change(how, set, previous);
    const bool was_pretended = pretends_to_block();
    const bool is_valid = set != nullptr && (how == SIG_BLOCK || how == SIG_UNBLOCK || how == SIG_SETMASK);
    const bool named = is_valid && sigismember(set, sampling_signal) == 1;
    sigset_t allowed;
    if (named || (is_valid && how == SIG_SETMASK && was_pretended)) {
        if (!this_process.is_own()) {
            stop_pretending();
            return change(how, set, previous);
        }
        const bool pretends = named && how != SIG_UNBLOCK && (was_pretended || can_pretend());
        thread->requested.blocks_sampling_signal = pretends;
        if (pretends) {
            allowed = *set;
            sigdelset(&allowed, sampling_signal);
            set = &allowed;
        }
    }
    const int result = change(how, set, previous);
    if (result == 0 && previous != nullptr && was_pretended) sigaddset(previous, sampling_signal);
    return result;
}

int change_one_signal(int how, int signal) {
    sigset_t set{};
    return sigaddset(&set, signal) != 0 ? -1 : change_program_mask(how, &set, nullptr);
}

int change_bsd_mask(int how, int bits) {
    sigset_t set = from_bsd_mask(bits);
    sigset_t previous;
    return change_program_mask(how, &set, &previous) != 0 ? -1 : static_cast<int>(previous.__val[0]);
}

}  // namespace

bool pretends_to_block() {
    const SampledThread* thread = current_thread;
    return thread != nullptr && thread->is_sampling() && thread->requested.blocks_sampling_signal &&
           (child_with_real_mask == 0 || child_with_real_mask != system_call(SYS_getpid));
}

RealMask::RealMask(bool is_needed) : was_pretended_(is_needed && stop_pretending()) {}

RealMask::~RealMask() {
    if (!was_pretended_ || !current_thread->is_sampling() || !this_process.is_own()) return;
    current_thread->requested.blocks_sampling_signal = (kernel_mask() & signal_bit(sampling_signal)) != 0;
    mask_sampling_signal(SIG_UNBLOCK);
}

int change_program_mask(int how, const sigset_t* set, sigset_t* previous) {
    return change_mask(next().sigprocmask, how, set, previous);
}

sigset_t from_bsd_mask(int bits) {
    sigset_t set{};
    set.__val[0] = static_cast<unsigned>(bits);
    return set;
}

void hand_mask_to_kernel() {
    if (stop_pretending()) end_samples_for_signalfd();
}

/// Called by the setjmp and context stubs in agent_entries.S.
extern "C" void mpisample_prepare_saving(int saves_mask) {
    next();
    if (saves_mask != 0) hand_mask_to_kernel();
}

MPISAMPLE_INTERPOSE int sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
    return change_program_mask(how, set, previous);
}

MPISAMPLE_INTERPOSE int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
    return change_mask(next().pthread_sigmask, how, set, previous);
}

MPISAMPLE_INTERPOSE int sighold(int signal) noexcept {
    return change_one_signal(SIG_BLOCK, signal);
}

MPISAMPLE_INTERPOSE int sigrelse(int signal) noexcept {
    return change_one_signal(SIG_UNBLOCK, signal);
}

MPISAMPLE_INTERPOSE int sigblock(int bits) noexcept {
    return change_bsd_mask(SIG_BLOCK, bits);
}

MPISAMPLE_INTERPOSE int sigsetmask(int bits) noexcept {
    return change_bsd_mask(SIG_SETMASK, bits);
}

MPISAMPLE_INTERPOSE int siggetmask() noexcept {
    return change_bsd_mask(SIG_BLOCK, 0);
}

MPISAMPLE_INTERPOSE int sigpending(sigset_t* set) noexcept {
    const int result = next().sigpending(set);
    if (result == 0 && this_process.channel != nullptr && !system_calls_are_forbidden &&
        sigismember(set, sampling_signal) == 1 && !drop_pending_samples()) {
        sigdelset(set, sampling_signal);
    }
    return result;
}

MPISAMPLE_INTERPOSE int signalfd(int fd, const sigset_t* set, int flags) noexcept {
    const int result = next().signalfd(fd, set, flags);
    if (result < 0 || sigismember(set, sampling_signal) != 1) return result;
    has_signalfd_for_samples = true;
    if ((kernel_mask() & signal_bit(sampling_signal)) != 0) end_samples_for_signalfd();
    return result;
}

}  // namespace mpisample::agent
