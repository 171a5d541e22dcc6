// Usage: paced MICROSECONDS SECONDS
// A loop that the wall clock paces, which spends each half of its period in another function, for that much CPU time.
// Prints the share of the first half in the time that it ran.
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

// Gives the time for which it ran. A longer gap between two readings of the clock was another program's turn.
static inline __attribute__((always_inline)) double spin_until(double end) {
    double ran = 0;
    for (double last = seconds_on(CLOCK_MONOTONIC); last < end;) {
        const double now = seconds_on(CLOCK_MONOTONIC);
        if (now - last < 200e-6) ran += now - last;
        last = now;
    }
    return ran;
}

OWN_FRAME double first_half(double end) {
    return spin_until(end);
}
OWN_FRAME double second_half(double end) {
    return spin_until(end);
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const double period = atof(argv[1]) / 1e6, seconds = atof(argv[2]);
    double first = 0, second = 0;
    while (first + second < seconds) {
        const double start = (double)(long)(seconds_on(CLOCK_MONOTONIC) / period) * period;
        first += first_half(start + period / 2);
        second += second_half(start + period);
    }
    printf("%f\n", first / (first + second));
    return 0;
}
