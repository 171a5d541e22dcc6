/* Spends known CPU time in regions. `regions MODE` does one of the things below instead. */
#include <errno.h>
#include <mpisample.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define SPINNER(name)                                           \
    __attribute__((noipa)) void name(double seconds) {          \
        const double end = cpu_seconds() + seconds;             \
        while (cpu_seconds() < end)                             \
            for (volatile int turn = 0; turn < 20000; ++turn) { \
            }                                                   \
    }
SPINNER(spin_outside)
SPINNER(spin_outer)
SPINNER(spin_inner)
SPINNER(spin_paused)

static void repeat(const char* name, int times) {
    while (times-- > 0) {
        mpisample_region_begin(name);
        mpisample_region_end(name);
    }
}

static void nest_and_pause(void) {
    spin_outside(0.05);
    mpisample_region_begin("outer");
    spin_outer(0.05);
    for (int step = 0; step < 5; ++step) {
        mpisample_region_begin("inner step");
        spin_inner(0.02);
        mpisample_region_end("inner step");
    }
    mpisample_region_end("outer");
    mpisample_pause();
    repeat("paused", 3);
    spin_paused(0.1);
    mpisample_resume();
    repeat("resumed", 2);
}

static void* brief_thread(void* unused) {
    repeat("brief", 10);
    return unused;
}

static void* endless_thread(void* ready) {
    repeat("detached", 1000);
    mpisample_region_begin("endless");
    pthread_barrier_wait(ready);
    for (;;) pause();
}

static void die_among_threads_and_children(void) {
    pthread_t thread;
    pthread_barrier_t ready;
    for (int count = 0; count < 200; ++count) {
        pthread_create(&thread, NULL, brief_thread, NULL);
        pthread_join(thread, NULL);
    }
    mpisample_region_begin("around fork");
    const pid_t child = fork();
    repeat(child == 0 ? "child" : "parent", 7);
    mpisample_region_end("around fork");
    if (child == 0) _exit(0);
    waitpid(child, NULL, 0);
    pthread_barrier_init(&ready, NULL, 2);
    pthread_create(&thread, NULL, endless_thread, &ready);
    pthread_detach(thread);
    pthread_barrier_wait(&ready);
    raise(SIGKILL);
}

static void misuse(void) {
    mpisample_region_end("never begun");
    mpisample_region_begin(NULL);
    mpisample_region_begin("first");
    mpisample_region_begin("second\n\033[2J\xff");
    mpisample_region_end("first");
    mpisample_region_end("second\n\033[2J\xff");
}

int main(int argc, char** argv) {
    const char* mode = argc > 1 ? argv[1] : "";
    errno = EDOM;
    repeat("start", 1);
    printf("errno %s\n", errno == EDOM ? "kept" : "changed");
    if (strcmp(mode, "") == 0) nest_and_pause();
    if (strcmp(mode, "die") == 0) die_among_threads_and_children();
    if (strcmp(mode, "misuse") == 0) misuse();
    return 0;
}
