#include "agent/calls/machine.hpp"

#include <cpuid.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "agent/sampling/triggers.hpp"
#include "arch/x86_64/signal_context.hpp"

namespace mpisample::agent::tracing {
namespace {

constexpr unsigned up_to_avx512 = 0xff;
constexpr unsigned xsave_header_offset = 512;
constexpr unsigned xsave_header_size = 64;

bool has_xsave() {
    // CPUID takes many microseconds in a virtual machine.
    static constinit std::atomic<unsigned> features = 0;
    if (features == 0) {
        unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
        __cpuid(1, eax, ebx, ecx, edx);
        features = ecx;
    }
    return (features & bit_OSXSAVE) != 0;
}

constexpr unsigned long signal_bit(int signal) {
    return 1UL << (signal - 1);
}

// The kernel kills a thread that causes one of these while it is blocked.
constexpr unsigned long faults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS) | signal_bit(SIGTRAP);

}  // namespace

Excursion::Excursion() {
    if (has_xsave()) {
        volatile unsigned char* header = registers_ + xsave_header_offset;
        for (unsigned i = 0; i < xsave_header_size; ++i) header[i] = 0;
        asm volatile("xsave64 %0" : "+m"(registers_) : "a"(up_to_avx512), "d"(0) : "memory");
    } else {
        asm volatile("fxsave64 %0" : "=m"(registers_) : : "memory");
    }
    const unsigned long blocked = ~(faults | signal_bit(sampling_signal));
    unsigned long before = 0;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof blocked);
    newly_blocked_ = blocked & ~before;
    nested_ = under_way_;
    under_way_ = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    errno_ = errno;
}

Excursion::~Excursion() {
    errno = errno_;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    under_way_ = nested_;
    system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &newly_blocked_, 0, sizeof newly_blocked_);
    if (has_xsave()) {
        asm volatile("xrstor64 %0" : : "m"(registers_), "a"(up_to_avx512), "d"(0) : "memory");
    } else {
        asm volatile("fxrstor64 %0" : : "m"(registers_) : "memory");
    }
}

}  // namespace mpisample::agent::tracing
