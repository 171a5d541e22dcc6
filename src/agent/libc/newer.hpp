#pragma once

// The functions that glibc has gained since 2.17. The agent may be built against a release without them and run with
// one that has them, or the other way round.

#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>

#include <csignal>

/// Exports the function mpisample_versioned_NAME as NAME, but only to code that was linked against that version of it.
/// So where libc lacks the name, dlsym and weak references do not find it in the agent. versions.map has each version.
#define MPISAMPLE_EXPORT_VERSION(name, version) __asm__(".symver mpisample_versioned_" #name ", " #name "@" version)

namespace mpisample::agent {

/// Of <threads.h>.
enum C11Result { c11_success = 0, c11_error = 2 };

/// Each fails with ENOSYS if libc lacks it.
struct NewerFunctions {
    int (*epoll_pwait2)(int, epoll_event*, int, const timespec*, const sigset_t*);
    int (*execveat)(int, const char*, char* const*, char* const*, int);
    int (*pthread_attr_getsigmask_np)(const pthread_attr_t*, sigset_t*);
    int (*sem_clockwait)(sem_t*, clockid_t, const timespec*);
    int (*thrd_create)(pthread_t*, int (*)(void*), void*);
    int (*thrd_sleep)(const timespec*, timespec*);
};

/// As next(), but apart from it: a lookup that fails allocates, and an allocator may be what calls next() first.
const NewerFunctions& newer();

}  // namespace mpisample::agent
