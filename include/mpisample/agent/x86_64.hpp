#pragma once

// All that the sampling core of the agent knows about x86-64, with src/agent/x86_64.S.

#include <ucontext.h>

#include <array>
#include <cerrno>
#include <cstdint>

namespace mpisample::agent {

/// A system call that no other library can intercept and that leaves errno alone. A failure gives -errno.
template <typename... Arguments>
long system_call(long number, Arguments... arguments) {
    const std::array<long, 6> words{(long)arguments...};
    register long fourth asm("r10") = words[3];
    register long fifth asm("r8") = words[4];
    register long sixth asm("r9") = words[5];
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(fourth), "r"(fifth), "r"(sixth)
                 : "rcx", "r11", "memory");
    return number;
}

extern "C" void mpisample_call_on_stack(void (*function)(void*), void* argument, void* stack_top);

/// The kernel's own struct sigaction.
struct KernelAction {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)();
    std::uint64_t mask;
};

/// What a thread was doing when a signal arrived. `syscall` leaves the next instruction's address in rcx.
class Interruption {
public:
    explicit Interruption(ucontext_t& context) : registers_(context.uc_mcontext.gregs) {}

    /// A fault, unlike an interrupt, sets the resume flag (Intel SDM, volume 3, 18.3.1.1).
    bool leaves_kernel() const {
        constexpr greg_t resume_flag = 0x10000;
        return registers_[REG_RCX] == registers_[REG_RIP] || restarts_call() ||
               (registers_[REG_EFL] & resume_flag) != 0;
    }

    bool restarts_call() const { return registers_[REG_RCX] == registers_[REG_RIP] + syscall_size; }
    long call_number() const { return registers_[REG_RAX]; }
    long second_argument() const { return registers_[REG_RSI]; }

    void fail_call(int error) {
        registers_[REG_RIP] += syscall_size;
        registers_[REG_RAX] = -error;
    }

private:
    static constexpr greg_t syscall_size = 2;
    greg_t* registers_;
};

}  // namespace mpisample::agent
