#pragma once

#include <time.h>

// Keeps a function and its frame as they are written: no inlining, cloning or merging with a twin.
#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Burns CPU time in the calling function, nearly all of it in user code.
static inline __attribute__((always_inline)) void spin(double seconds) {
    const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (int i = 0; i < 200000; ++i) __asm__ volatile("");
    }
}
