// Usage: depths DEPTH MICROSECONDS TURNS same|new [calls|naps]
// In each turn, three functions work for about that long each: `deepest` under DEPTH frames, `middling` under 300 and
// `shallow` under none. With `new`, the way down is different every time. The work is to compute, to make system calls,
// or to compute and then sleep. Prints each function's share of the CPU time, with its way down, and the elapsed
// seconds.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static long microseconds;
static int zeros = -1, naps;
static unsigned way;

// A fixed amount, so that the elapsed time shows what a profiler takes.
static inline __attribute__((always_inline)) void work(void) {
    static char block[1 << 20];
    const long amount = microseconds / 2 + rand() % microseconds;
    if (zeros >= 0) {
        for (long done = 0; done < amount; done += 25) {
            if (read(zeros, block, sizeof block) < 0) exit(1);
        }
    } else {
        unsigned long value = 1;
        for (long i = 0; i < 1000 * amount; ++i) {
            value *= value;
            __asm__ volatile("" : "+r"(value));
        }
    }
    if (naps) usleep(microseconds);
}

OWN_FRAME void deepest(void) {
    work();
}
OWN_FRAME void middling(void) {
    work();
}
OWN_FRAME void shallow(void) {
    work();
}

// The bits of `way` choose between these two at each level.
typedef void Step(int levels, void (*leaf)(void));
Step left, right;

static inline __attribute__((always_inline)) void descend(int levels, void (*leaf)(void)) {
    if (levels == 0) {
        leaf();
    } else {
        ((way >> levels % 32 & 1) != 0 ? left : right)(levels - 1, leaf);
    }
}
OWN_FRAME void left(int levels, void (*leaf)(void)) {
    descend(levels, leaf);
}
OWN_FRAME void right(int levels, void (*leaf)(void)) {
    descend(levels, leaf);
}

int main(int argc, char** argv) {
    if (argc < 5) return 2;
    const int depths[] = {atoi(argv[1]), 300, 0};
    void (*const leaves[])(void) = {deepest, middling, shallow};
    microseconds = atol(argv[2]);
    if (argc > 5 && strcmp(argv[5], "calls") == 0) zeros = open("/dev/zero", O_RDONLY);
    naps = argc > 5 && strcmp(argv[5], "naps") == 0;

    const double start = seconds_on(CLOCK_MONOTONIC);
    double spent[3] = {0};
    for (int part = 0; part < 3 * atoi(argv[3]); ++part) {
        if (strcmp(argv[4], "new") == 0) way = (unsigned)rand();
        const double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        descend(depths[part % 3], leaves[part % 3]);
        spent[part % 3] += seconds_on(CLOCK_THREAD_CPUTIME_ID) - before;
    }
    const double total = spent[0] + spent[1] + spent[2];
    printf("%f %f %f %f\n", spent[0] / total, spent[1] / total, spent[2] / total, seconds_on(CLOCK_MONOTONIC) - start);
    return 0;
}
