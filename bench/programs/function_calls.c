// Usage: function_calls same|varied|nested CALLS
// Prints the nanoseconds that each call of a small function takes.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile long sink;

#define SMALL(name)                          \
    __attribute__((noipa)) void name(void) { \
        sink = sink + 1;                     \
    }
SMALL(traced_a)
SMALL(traced_b)
SMALL(traced_c)
SMALL(traced_d)

__attribute__((noipa)) void traced_nest(int depth) {
    if (depth > 1) traced_nest(depth - 1);
    sink = sink + 1;
}

static void call_same(long calls) {
    for (long i = 0; i < calls; ++i) traced_a();
}

// The order never settles into a pattern, so the timeline cannot fold it.
static void call_varied(long calls) {
    void (*const functions[])(void) = {traced_a, traced_b, traced_c, traced_d};
    unsigned long state = 1;
    for (long i = 0; i < calls; ++i) {
        state = state * 6364136223846793005UL + 1;
        functions[state >> 62]();
    }
}

static void call_nested(long calls) {
    for (long i = 0; i < calls / 10; ++i) traced_nest(10);
}

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const long calls = atol(argv[2]);
    const double start = now_ns();
    if (strcmp(argv[1], "same") == 0) call_same(calls);
    if (strcmp(argv[1], "varied") == 0) call_varied(calls);
    if (strcmp(argv[1], "nested") == 0) call_nested(calls);
    printf("%f\n", (now_ns() - start) / (double)calls);
}
