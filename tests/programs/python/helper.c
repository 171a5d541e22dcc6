/* A library for ctypes, which releases the GIL around each call. */
#include <time.h>

static volatile long sink;

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void spin_in_c(int milliseconds) {
    for (const double end = cpu_seconds() + milliseconds / 1e3; cpu_seconds() < end;)
        for (int i = 0; i < 100000; i++) sink++;
}

void call_back(void (*function)(void)) {
    function();
    sink++;
}
