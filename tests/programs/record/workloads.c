// Usage: workloads NAME [SECONDS]. Each spends known times in known functions, and prints its own clocks.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

static double seconds = 1;

OWN_FRAME void sixty(void) {
    spin(0.6 * seconds);
}
OWN_FRAME void thirty(void) {
    spin(0.3 * seconds);
}
OWN_FRAME void ten(void) {
    spin(0.1 * seconds);
}
OWN_FRAME void shares(void) {
    sixty();
    thirty();
    ten();
}

OWN_FRAME void computes(void) {
    spin(seconds);
}
OWN_FRAME void flick(void) {
    for (int i = 0; i < 50000; ++i) __asm__ volatile("");
}
OWN_FRAME void flickers(void) {
    for (const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds; seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (int turn = 0; turn < 20; ++turn) {
            flick();
            for (int i = 0; i < 50000; ++i) __asm__ volatile("");
        }
    }
}
OWN_FRAME void reads(void) {
    static char block[1 << 20];
    const int zeros = open("/dev/zero", O_RDONLY);
    const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end && read(zeros, block, sizeof block) > 0) {
    }
}
OWN_FRAME void sleeps(void) {
    const struct timespec pause = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    nanosleep(&pause, NULL);
}
OWN_FRAME void three_states(void) {
    computes();
    reads();
    sleeps();
}

OWN_FRAME void long_calls(void) {
    static char block[16 << 20];
    const int noise = open("/dev/urandom", O_RDONLY);
    const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end && read(noise, block, sizeof block) > 0) spin(0.023);
}

OWN_FRAME void naps(void) {
    for (const double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;) usleep(1);
}
OWN_FRAME void naps_then_sleeps(void) {
    naps();
    sleeps();
}

// Each part prints when it began, in seconds since the first did.
static void announce(const char* part) {
    static double first = 0;
    if (first == 0) first = seconds_on(CLOCK_MONOTONIC);
    fprintf(stderr, "%s %f\n", part, seconds_on(CLOCK_MONOTONIC) - first);
}
OWN_FRAME void first_sleep(void) {
    usleep(90000);
}
OWN_FRAME void second_sleep(void) {
    usleep(300000);
}
OWN_FRAME void all_states(void) {
    announce("computes");
    computes();
    announce("first_sleep");
    first_sleep();
    announce("second_sleep");
    second_sleep();
    announce("reads");
    seconds /= 5;
    reads();
    announce("naps");
    naps();
    announce("end");
}

OWN_FRAME void faults(void) {
    const size_t size = 8 << 20;
    const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) {
        char* pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, size, MADV_NOHUGEPAGE);
        for (size_t at = 0; at < size; at += 4096) pages[at] = 1;
        munmap(pages, size);
    }
}

// Only the leaf tells which caller is the true one.
OWN_FRAME void leaf_of_first(void) {
    spin(0.002);
}
OWN_FRAME void leaf_of_second(void) {
    spin(0.002);
}
OWN_FRAME void large_frame(void (*leaf)(void)) {
    char frame[1 << 20];
    memset(frame, 1, sizeof frame);
    __asm__ volatile("" : : "r"(frame) : "memory");
    leaf();
}
OWN_FRAME void first_caller(void) {
    large_frame(leaf_of_first);
}
OWN_FRAME void second_caller(void) {
    large_frame(leaf_of_second);
}
OWN_FRAME void two_callers(void) {
    for (int turn = 0; turn < 250 * seconds; ++turn) {
        first_caller();
        second_caller();
    }
}

OWN_FRAME void recurse(int levels) {
    if (levels > 1) {
        recurse(levels - 1);
    } else {
        computes();
    }
}
OWN_FRAME void deep(void) {
    recurse(1000);
}
OWN_FRAME void too_deep(void) {
    recurse(10000);
}

OWN_FRAME void* brief_thread(void* unused) {
    spin(0.005);
    return unused;
}
OWN_FRAME void brief_threads(void) {
    for (int i = 0; i < 200; ++i) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief_thread, NULL);
        pthread_join(thread, NULL);
    }
}

OWN_FRAME void* tiny_thread(void* unused) {
    spin(0.0005);
    return unused;
}
OWN_FRAME void tiny_threads(void) {
    for (int i = 0; i < 3000; ++i) {
        pthread_t thread;
        pthread_create(&thread, NULL, tiny_thread, NULL);
        pthread_join(thread, NULL);
    }
}

OWN_FRAME void* in_thread(void* unused) {
    spin(seconds);
    return unused;
}
OWN_FRAME void in_child(void) {
    spin(seconds);
}
OWN_FRAME void family(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    pthread_join(thread, NULL);
    wait(NULL);
}

OWN_FRAME void* sleeping_thread(void* unused) {
    sleeps();
    return unused;
}
OWN_FRAME void late_sleeper(void) {
    shares();
    pthread_t thread;
    pthread_create(&thread, NULL, sleeping_thread, NULL);
    pthread_join(thread, NULL);
}

// Run on one CPU, the first thread spends nearly all of its time in sched_yield, and next to none of it on the CPU.
OWN_FRAME void yields_until_done(pthread_t thread) {
    while (pthread_tryjoin_np(thread, NULL) != 0) sched_yield();
}
OWN_FRAME void crowded(void) {
    pthread_t thread;
    spin(0.01);
    pthread_create(&thread, NULL, in_thread, NULL);
    yields_until_done(thread);
}

OWN_FRAME void masked(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    computes();
}
OWN_FRAME void masked_by_system_call(void) {
    const unsigned long all = ~0UL;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    computes();
}
OWN_FRAME void without_descriptors(void) {
    for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
    computes();
}

OWN_FRAME void in_handler(int signal) {
    spin(signal == SIGUSR1 ? seconds : 0);
}
OWN_FRAME void handles_signal(void) {
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
}

OWN_FRAME void coroutine(void) {
    static ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){malloc(1 << 16), 0, 1 << 16};
    there.uc_link = &here;
    makecontext(&there, computes, 0);
    swapcontext(&here, &there);
}

int main(int argc, char** argv) {
#define WORKLOAD(name) \
    { #name, name }
    static const struct {
        const char* name;
        void (*run)(void);
    } workloads[] = {WORKLOAD(shares),
                     WORKLOAD(computes),
                     WORKLOAD(sleeps),
                     WORKLOAD(three_states),
                     WORKLOAD(faults),
                     WORKLOAD(two_callers),
                     WORKLOAD(deep),
                     WORKLOAD(too_deep),
                     WORKLOAD(brief_threads),
                     WORKLOAD(family),
                     WORKLOAD(masked),
                     WORKLOAD(masked_by_system_call),
                     WORKLOAD(without_descriptors),
                     WORKLOAD(handles_signal),
                     WORKLOAD(coroutine),
                     WORKLOAD(crowded),
                     WORKLOAD(long_calls),
                     WORKLOAD(all_states),
                     WORKLOAD(flickers),
                     WORKLOAD(tiny_threads),
                     WORKLOAD(late_sleeper),
                     WORKLOAD(naps_then_sleeps)};
    if (argc > 2) seconds = atof(argv[2]);
    const double start = seconds_on(CLOCK_MONOTONIC);
    for (size_t i = 0; argc > 1 && i < sizeof workloads / sizeof *workloads; ++i) {
        if (strcmp(argv[1], workloads[i].name) != 0) continue;
        workloads[i].run();
        printf("%f %f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID), seconds_on(CLOCK_MONOTONIC) - start);
        return 0;
    }
    return 2;
}
