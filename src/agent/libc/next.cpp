#include "agent/libc/next.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <atomic>
#include <cerrno>

#include "agent/loader/loaded_library.hpp"
#include "arch/cpu.hpp"

// The targets of the stubs in agent_entries.S.
extern "C" {
#define BLOCKING_CALL(name) void* mpisample_next_##name;
#include "arch/blocking_calls.inc"
#undef BLOCKING_CALL
void* mpisample_next___sigsetjmp;
void* mpisample_next_setjmp;
void* mpisample_next_getcontext;
void* mpisample_next_setcontext;
void* mpisample_next_swapcontext;

void* mpisample_vdso_clock;  // For own_functions.S.

void mpisample_find_blocking_calls() {
    mpisample::agent::next();
}
}

namespace mpisample::agent {
namespace {

NextFunctions next_functions;
std::atomic<bool> next_functions_found;

template <typename Pointer>
void find_next(Pointer& pointer, const char* name) {
    pointer = reinterpret_cast<Pointer>(dlsym(RTLD_NEXT, name));
}

void find_spawn(NextFunctions::Spawn& current, [[maybe_unused]] NextFunctions::Spawn& old, const char* name) {
    find_next(current, name);
#ifdef MPISAMPLE_OLD_SPAWN
    // Before glibc 2.36, RTLD_NEXT gives a name's oldest version. dlvsym alone would pass over other preloads.
    old = reinterpret_cast<NextFunctions::Spawn>(dlvsym(RTLD_NEXT, name, MPISAMPLE_OLD_SPAWN));
    if (current == old) current = reinterpret_cast<NextFunctions::Spawn>(dlvsym(RTLD_NEXT, name, "GLIBC_2.15"));
#endif
}

[[gnu::noinline]] void find_next_functions() {
    const int saved_errno = errno;
#define BLOCKING_CALL(name) find_next(mpisample_next_##name, #name);
#include "arch/blocking_calls.inc"
#undef BLOCKING_CALL
    find_next(mpisample_next___sigsetjmp, "__sigsetjmp");
    find_next(mpisample_next_setjmp, "setjmp");
    find_next(mpisample_next_getcontext, "getcontext");
    find_next(mpisample_next_setcontext, "setcontext");
    find_next(mpisample_next_swapcontext, "swapcontext");
#define NEXT_FUNCTION(name) find_next(next_functions.name, #name);
#include "agent/libc/next_functions.inc"
#undef NEXT_FUNCTION
    find_next(next_functions.prctl, "prctl");
    find_next(next_functions.syscall, "syscall");
    find_next(next_functions.pthread_create, "pthread_create");
    find_next(next_functions.sigaction, "sigaction");
    find_next(next_functions.sigaltstack, "sigaltstack");
    find_next(next_functions.sigprocmask, "sigprocmask");
    find_next(next_functions.pthread_sigmask, "pthread_sigmask");
    find_next(next_functions.execve, "execve");
    find_next(next_functions.execvpe, "execvpe");
    find_next(next_functions.fexecve, "fexecve");
    find_spawn(next_functions.posix_spawn, next_functions.old_posix_spawn, "posix_spawn");
    find_spawn(next_functions.posix_spawnp, next_functions.old_posix_spawnp, "posix_spawnp");
    find_next(next_functions.system, "system");
    find_next(next_functions.popen, "popen");
    find_next(next_functions.checked_longjmp, "__longjmp_chk");
    find_next(next_functions.sched_yield, "sched_yield");
    find_next(next_functions.exit_at_once, "_exit");
    errno = saved_errno;
}

}  // namespace

bool is_next_known() {
    return next_functions_found.load(std::memory_order_acquire);
}

// The agent may connect before it is safe to look up all the others.
int libc_sigaction(int signal, const struct sigaction* action, struct sigaction* previous) {
    static constinit decltype(NextFunctions::sigaction) function = nullptr;
    if (function == nullptr) find_next(function, "__sigaction");
    return function(signal, action, previous);
}

void find_vdso_clock() {
    const link_map* const vdso = link_map_near(getauxval(AT_SYSINFO_EHDR));
    if (vdso != nullptr)
        mpisample_vdso_clock = reinterpret_cast<void*>(LoadedLibrary(*vdso).find(arch::vdso_clock_name));
}

const NextFunctions& next() {
    if (!is_next_known()) {
        find_next_functions();
        next_functions_found.store(true, std::memory_order_release);
    }
    return next_functions;
}

}  // namespace mpisample::agent
