// `timer_storm COUNT` runs that many short threads, one after another, and prints the milliseconds of the slowest.
// A profiler that arms a very short period for a new thread buries it in timer interrupts.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e3 * (double)time.tv_sec + 1e-6 * (double)time.tv_nsec;
}

static void* work_briefly(void* unused) {
    for (volatile int turn = 0; turn < 20000; turn++) {
    }
    return unused;
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    double worst = 0;
    for (long left = atol(argv[1]); left > 0; --left) {
        pthread_t thread;
        const double start = now_ms();
        if (pthread_create(&thread, NULL, work_briefly, NULL) != 0) return 1;
        pthread_join(thread, NULL);
        const double taken = now_ms() - start;
        if (taken > worst) worst = taken;
    }
    printf("worst %.1f ms\n", worst);
}
