// An error handler may leave an MPI call by longjmp. Unnoticed, that would make later calls look nested in it.

#include <dlfcn.h>

#include <atomic>

#include "agent/mpi/dispatch.hpp"
#include "agent/services.hpp"
#include "arch/calls.hpp"

namespace mpisample::agent_mpi {
namespace {

class Jump {
public:
    constexpr explicit Jump(const char* name) : name_(name) {}

    void link() { real_ = reinterpret_cast<Real>(dlsym(RTLD_NEXT, name_)); }

    void operator()(void* buffer, int value) {
        if (real_ == nullptr) link();
        end_call_below(arch::stack_pointer_in(buffer));
        agent::prepare_jump(buffer);
        real_.load()(buffer, value);
    }

private:
    using Real = void (*)(void*, int);
    const char* name_;
    std::atomic<Real> real_ = nullptr;
};

constinit Jump plain_jump("longjmp"), bsd_jump("_longjmp"), signal_jump("siglongjmp"), checked_jump("__longjmp_chk");

/// Ahead of time, because a signal handler may jump but must not call dlsym.
[[gnu::constructor]] void link_jumps() {
    plain_jump.link();
    bsd_jump.link();
    signal_jump.link();
    checked_jump.link();
}

}  // namespace

// Named by labels, because <setjmp.h> may redirect the usual names.
#pragma GCC visibility push(default)
void interposed_longjmp(void* buffer, int value) __asm__("longjmp");
void interposed_bsd_longjmp(void* buffer, int value) __asm__("_longjmp");
void interposed_siglongjmp(void* buffer, int value) __asm__("siglongjmp");
void interposed_checked_longjmp(void* buffer, int value) __asm__("__longjmp_chk");
#pragma GCC visibility pop

void interposed_longjmp(void* buffer, int value) {
    plain_jump(buffer, value);
}

void interposed_bsd_longjmp(void* buffer, int value) {
    bsd_jump(buffer, value);
}

void interposed_siglongjmp(void* buffer, int value) {
    signal_jump(buffer, value);
}

void interposed_checked_longjmp(void* buffer, int value) {
    (agent::is_on_programs_signal_stack() ? signal_jump : checked_jump)(buffer, value);
}

}  // namespace mpisample::agent_mpi
