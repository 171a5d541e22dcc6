#pragma once

// Virtualises the sampling signal's bit in each thread's signal mask.
//
// A thread must be sampled even if the program blocks that signal. So the agent only "pretends" to block it: it records
// the request, leaves the signal unblocked in the kernel, and reports it as blocked to the program. That fails wherever
// the kernel or libc saves or replaces the mask without going through the agent, as in sigsetjmp, swapcontext or exec.
// Before those, the agent stops pretending and really blocks the signal.

#include <csignal>

namespace mpisample::agent {

/// Whether the program has blocked the sampling signal on this thread, while in the kernel it is unblocked.
bool pretends_to_block();

/// Suspends the pretence: while this object lives, the kernel has the mask that the program asked for.
class RealMask {
public:
    explicit RealMask(bool is_needed = true);
    RealMask(const RealMask&) = delete;
    RealMask& operator=(const RealMask&) = delete;
    ~RealMask();

private:
    bool was_pretended_;
};

/// Ends the pretence. Call it before libc saves or restores the mask without going through the agent.
void hand_mask_to_kernel();

/// sigprocmask() as the program sees it.
int change_program_mask(int how, const sigset_t* set, sigset_t* previous);

/// Converts the int mask of sigblock() and the other BSD functions.
sigset_t from_bsd_mask(int bits);

}  // namespace mpisample::agent
