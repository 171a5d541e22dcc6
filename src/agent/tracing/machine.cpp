#include "agent/tracing/machine.hpp"

#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "arch/system_call.hpp"
#include "channel/layout.hpp"

namespace mpisample::agent::tracing {
namespace {

constexpr unsigned long signal_bit(int signal) {
    return 1UL << (signal - 1);
}

// Synchronous signals stay unblocked: the kernel kills the process if a thread causes one while it is blocked.
constexpr unsigned long faults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS) | signal_bit(SIGTRAP);

}  // namespace

AgentWork::AgentWork() {
    registers_.save();
    const unsigned long blocked = ~(faults | signal_bit(channel::sampling_signal));
    unsigned long before = 0;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof blocked);
    newly_blocked_ = blocked & ~before;
    nested_ = under_way_;
    under_way_ = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    errno_ = errno;
}

AgentWork::~AgentWork() {
    errno = errno_;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    under_way_ = nested_;
    system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &newly_blocked_, 0, sizeof newly_blocked_);
    registers_.restore();
}

}  // namespace mpisample::agent::tracing
