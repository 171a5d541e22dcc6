#pragma once

// The functions that the agent interposes, as defined next in the search order: by libc, or by a later preloaded
// library.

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

/// Exports the function mpisample_versioned_NAME as NAME@version, a non-default version that only code linked against
/// that version binds to. So on a libc that lacks the name, dlsym and weak references do not find it in the agent
/// either. Each version must be listed in versions.map.
#define MPISAMPLE_EXPORT_VERSION(name, version) __asm__(".symver mpisample_versioned_" #name ", " #name "@" version)

namespace mpisample::agent {

/// thrd_success and thrd_error of <threads.h>, which older glibc lacks.
enum C11Result { c11_success = 0, c11_error = 2 };

struct NextFunctions {
    using Spawn = int (*)(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                          char* const*, char* const*);
    using SetMask = int (*)(int, const sigset_t*, sigset_t*);

    Spawn posix_spawn, posix_spawnp;
    /// The versions before glibc 2.15, which retry with the shell on ENOEXEC.
    Spawn old_posix_spawn, old_posix_spawnp;
    void (*checked_longjmp)(sigjmp_buf, int);
    void (*exit_at_once)(int);
    long (*syscall)(long, long, long, long, long, long, long);

    /// __sigaction, libc's alias that sanitizers do not intercept. ThreadSanitizer's sigaction would delay our signals.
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
#include "agent/process/next_functions.inc"
#undef NEXT_FUNCTION
};

/// The first call looks all of them up. It is safe in a signal handler, and while the allocator is initialising.
const NextFunctions& next();

/// Converts a raw system call's result (-errno on failure) to libc's convention (-1, with errno set).
inline long with_errno(long result) {
    constexpr long highest_errno = 4095;
    if (result >= 0 || result < -highest_errno) return result;
    errno = static_cast<int>(-result);
    return -1;
}

}  // namespace mpisample::agent
