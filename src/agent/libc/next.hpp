#pragma once

// The definitions that the agent's own hide: libc's, or those of the next preloaded library.

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#define MPISAMPLE_INTERPOSE extern "C" [[gnu::visibility("default")]]

/// Exports the function mpisample_versioned_NAME as NAME, but only to code that was linked against that version of it.
/// So where libc lacks the name, dlsym and weak references do not find it in the agent. versions.map has each version.
#define MPISAMPLE_EXPORT_VERSION(name, version) __asm__(".symver mpisample_versioned_" #name ", " #name "@" version)

namespace mpisample::agent {

/// Of <threads.h>.
enum C11Result { c11_success = 0, c11_error = 2 };

struct NextFunctions {
    using Spawn = int (*)(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                          char* const*, char* const*);
    using SetMask = int (*)(int, const sigset_t*, sigset_t*);

    Spawn posix_spawn, posix_spawnp;
    Spawn old_posix_spawn, old_posix_spawnp;  ///< Before glibc 2.15 they gave a file of no known kind to the shell.
    void (*checked_longjmp)(sigjmp_buf, int);
    void (*exit_at_once)(int);
    long (*syscall)(long, long, long, long, long, long, long);

    /// By libc's second name for it, which sanitizers leave alone. ThreadSanitizer would delay our signals.
    decltype(&::sigaction) libc_sigaction;

    // glibc has gained these since 2.17, and the agent may run with another release than it was built with. Each fails
    // with ENOSYS if libc lacks it.
    int (*epoll_pwait2)(int, epoll_event*, int, const timespec*, const sigset_t*);
    int (*execveat)(int, const char*, char* const*, char* const*, int);
    int (*pthread_attr_getsigmask_np)(const pthread_attr_t*, sigset_t*);
    int (*sem_clockwait)(sem_t*, clockid_t, const timespec*);
    int (*thrd_create)(pthread_t*, int (*)(void*), void*);
    int (*thrd_sleep)(const timespec*, timespec*);

#define NEXT_FUNCTION(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses): it declares the name.
#include "agent/libc/next_functions.inc"
#undef NEXT_FUNCTION
};

/// The first call looks all of them up. It is fit for a signal handler, and for an allocator that is starting.
const NextFunctions& next();

/// Turns a system call's result into that of libc's function for it.
inline long with_errno(long result) {
    constexpr long highest_errno = 4095;
    if (result >= 0 || result < -highest_errno) return result;
    errno = static_cast<int>(-result);
    return -1;
}

}  // namespace mpisample::agent
