// Usage: clock_paced MICROSECONDS
// For two seconds, spends the first half of each period of the wall clock in first_half and the rest in second_half.
// Prints first_half's share of the CPU time, which is not a half if the CPU is shared.
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

static inline __attribute__((always_inline)) double spin_until(double end) {
    const double cpu_at_start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    while (seconds_on(CLOCK_MONOTONIC) < end) {
        for (int i = 0; i < 1000; ++i) __asm__ volatile("");
    }
    return seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_at_start;
}

OWN_FRAME double first_half(double end) {
    return spin_until(end);
}

OWN_FRAME double second_half(double end) {
    return spin_until(end);
}

int main(int argc, char** argv) {
    const double period = argc > 1 ? atof(argv[1]) / 1e6 : 0.001;
    const long first = (long)(seconds_on(CLOCK_MONOTONIC) / period) + 1;
    double in_first = 0, in_second = 0;
    for (long round = first; round < first + (long)(2 / period); ++round) {
        in_first += first_half(((double)round + 0.5) * period);
        in_second += second_half(((double)round + 1) * period);
    }
    printf("%f\n", in_first / (in_first + in_second));
    return 0;
}
