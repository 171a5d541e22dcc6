#pragma once

// A thread that blocks the sampling signal is sampled all the same: the agent only notes the wish. Where the kernel or
// libc will save or replace the mask without us, the signal is really blocked instead, and the wish dropped.

#include <csignal>

namespace mpisample::agent {

/// Whether the program has blocked the sampling signal on this thread, and the kernel has not.
bool pretends_to_block();

/// While it lives, the kernel has the program's mask.
class RealMask {
public:
    explicit RealMask(bool is_needed = true);
    RealMask(const RealMask&) = delete;
    RealMask& operator=(const RealMask&) = delete;
    ~RealMask();

private:
    bool was_pretended_;
};

/// Before libc saves or restores the mask without us. From then on the kernel has the program's.
void hand_mask_to_kernel();

/// sigprocmask() as the program sees it.
int change_program_mask(int how, const sigset_t* set, sigset_t* previous);

/// The mask that BSD's functions keep in an int.
sigset_t from_bsd_mask(int bits);

}  // namespace mpisample::agent
