#pragma once

// The definitions that the agent's own hide: libc's, or those of the next preloaded library.

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/msg.h>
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

namespace mpisample::agent {

struct NextFunctions {
    using Spawn = int (*)(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                          char* const*, char* const*);
    using Exec = int (*)(const char*, char* const*, char* const*);
    using SetMask = int (*)(int, const sigset_t*, sigset_t*);

    int (*pthread_create)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
    int (*sigaction)(int, const struct sigaction*, struct sigaction*);
    int (*sigaltstack)(const stack_t*, stack_t*);
    SetMask sigprocmask, pthread_sigmask;
    Exec execve, execvpe;
    int (*fexecve)(int, char* const*, char* const*);
    Spawn posix_spawn, posix_spawnp;
    Spawn old_posix_spawn, old_posix_spawnp;  ///< Before glibc 2.15 they gave a file of no known kind to the shell.
    int (*system)(const char*);
    FILE* (*popen)(const char*, const char*);
    void (*checked_longjmp)(sigjmp_buf, int);
    int (*sched_yield)();
    void (*exit_at_once)(int);
    int (*prctl)(int, ...);
    long (*syscall)(long, long, long, long, long, long, long);
#define NEXT_FUNCTION(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses): it declares the name.
#include "agent/libc/next_functions.inc"
#undef NEXT_FUNCTION
};

/// The first call looks all of them up, and the agent makes one before any library's constructor runs: dlsym takes
/// a lock, is not fit for a signal handler or the child of a vfork, and would clear the program's dlerror().
const NextFunctions& next();
bool is_next_known();

/// Turns a system call's result into that of libc's function for it.
inline long with_errno(long result) {
    constexpr long highest_errno = 4095;
    if (result >= 0 || result < -highest_errno) return result;
    errno = static_cast<int>(-result);
    return -1;
}

/// By libc's second name for it, which sanitizers leave alone. ThreadSanitizer would delay our signals.
int libc_sigaction(int signal, const struct sigaction* action, struct sigaction* previous);

/// Until this is called, the agent reads the clock by a system call.
void find_vdso_clock();

}  // namespace mpisample::agent
