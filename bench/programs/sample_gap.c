// Spins 20 frames deep, and prints the median length in microseconds of the interruptions, most of which are samples.
// Unlike their sum, that holds on a busy machine.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { gap_count = 500, shortest_ns = 4000, longest_ns = 200000 };
static long gaps[gap_count];

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

__attribute__((noinline)) static int collect(int depth) {
    if (depth > 1) {
        const volatile int count = collect(depth - 1);
        return count;
    }
    int count = 0;
    for (long last = now(); count < gap_count;) {
        const long next = now();
        if (next - last > shortest_ns && next - last < longest_ns) gaps[count++] = next - last;
        last = next;
    }
    return count;
}

static int compare(const void* a, const void* b) {
    return (int)(*(const long*)a - *(const long*)b);
}

int main(void) {
    qsort(gaps, collect(20), sizeof *gaps, compare);
    const long median = gaps[gap_count / 2];
    printf("%f\n", (double)median / 1e3);
    return 0;
}
