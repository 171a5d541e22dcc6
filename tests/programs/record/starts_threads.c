// Usage: starts_threads COUNT
// Starts and joins that many threads that do nothing, one after another. Prints the microseconds that each took, and
// the page faults of all.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "spin.h"

static void* do_nothing(void* unused) {
    return unused;
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    const int count = atoi(argv[1]);
    const double start = seconds_on(CLOCK_MONOTONIC);
    for (int i = 0; i < count; ++i) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, do_nothing, NULL) != 0) return 1;
        pthread_join(thread, NULL);
    }
    const double seconds = seconds_on(CLOCK_MONOTONIC) - start;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %ld\n", 1e6 * seconds / count, usage.ru_minflt);
    return 0;
}
