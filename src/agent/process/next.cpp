// Does the job of dlsym(RTLD_NEXT, ...), by searching the symbol tables of the libraries that come after the agent.
// dlsym itself takes a lock, may allocate, clears the program's dlerror(), and may be interposed by another tool that
// is not initialised yet.

#include "agent/process/next.hpp"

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

/// Fills in those that no earlier library has defined.
void take_functions_from(const LoadedLibrary& library) {
    const auto take = [&]<typename Pointer>(Pointer& pointer, std::string_view name, SymbolVersion version = {}) {
        if (pointer == nullptr) pointer = reinterpret_cast<Pointer>(library.find(name, version));
    };
#define BLOCKING_CALL(name) take(mpisample_next_##name, #name);
#include "arch/blocking_calls.inc"
#undef BLOCKING_CALL
    take(mpisample_next___sigsetjmp, "__sigsetjmp");
    take(mpisample_next_setjmp, "setjmp");
    take(mpisample_next_getcontext, "getcontext");
    take(mpisample_next_setcontext, "setcontext");
    take(mpisample_next_swapcontext, "swapcontext");
    take(dl_find_object, "_dl_find_object");
#define NEXT_FUNCTION(name) take(next_functions.name, #name);
#include "agent/process/next_functions.inc"
    NEXT_FUNCTION(epoll_pwait2)
    NEXT_FUNCTION(execveat)
    NEXT_FUNCTION(posix_spawn)
    NEXT_FUNCTION(posix_spawnp)
    NEXT_FUNCTION(pthread_attr_getsigmask_np)
    NEXT_FUNCTION(sem_clockwait)
    NEXT_FUNCTION(syscall)
    NEXT_FUNCTION(thrd_create)
    NEXT_FUNCTION(thrd_sleep)
#undef NEXT_FUNCTION
    take(next_functions.old_posix_spawn, "posix_spawn", SymbolVersion::old_if_any);
    take(next_functions.old_posix_spawnp, "posix_spawnp", SymbolVersion::old_if_any);
    take(next_functions.libc_sigaction, "__sigaction");
    take(next_functions.checked_longjmp, "__longjmp_chk");
    take(next_functions.exit_at_once, "_exit");
}

template <int Failure, typename... Arguments>
void fail_if_missing(int (*&pointer)(Arguments...)) {
    if (pointer != nullptr) return;
    pointer = [](Arguments...) {
        errno = ENOSYS;
        return Failure;
    };
}

[[gnu::noinline]] void find_next_functions() {
    bool is_behind_agent = false;
    for (const link_map* map = &program_map(); map != nullptr; map = map->l_next) {
        const LoadedLibrary library(*map);
        if (library.holds(getauxval(AT_SYSINFO_EHDR))) {
            mpisample_vdso_clock = reinterpret_cast<void*>(library.find(arch::vdso_clock_name));
        } else if (is_behind_agent) {
            take_functions_from(library);
        }
        is_behind_agent |= library.holds(reinterpret_cast<std::uintptr_t>(&next_functions));
    }
    fail_if_missing<-1>(next_functions.epoll_pwait2);
    fail_if_missing<-1>(next_functions.execveat);
    fail_if_missing<ENOSYS>(next_functions.pthread_attr_getsigmask_np);
    fail_if_missing<-1>(next_functions.sem_clockwait);
    fail_if_missing<c11_error>(next_functions.thrd_create);
    fail_if_missing<-2>(next_functions.thrd_sleep);
}

}  // namespace

const NextFunctions& next() {
    if (!next_functions_found.load(std::memory_order_acquire)) {
        find_next_functions();
        next_functions_found.store(true, std::memory_order_release);
    }
    return next_functions;
}

}  // namespace mpisample::agent
