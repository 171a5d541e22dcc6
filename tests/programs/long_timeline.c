// `all` calls `round_of` three times, which calls `step` as often as the argument says. Every `step` has a callee, and
// a region whose name changes, so that none is folded. `nap` is called five times, and the third time it sleeps.

#include <mpisample.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int sum;

void leaf(void) {
    ++sum;
}

void step(int number) {
    char name[16];
    snprintf(name, sizeof name, "r%d", number % 500);
    mpisample_region_begin(name);
    leaf();
    mpisample_region_end(name);
}

void round_of(int steps) {
    for (int i = 0; i < steps; ++i) step(i);
}

void nap(int microseconds) {
    usleep(microseconds);
    leaf();
}

void all(int steps) {
    for (int i = 0; i < 3; ++i) round_of(steps);
    for (int i = 1; i <= 5; ++i) nap(i == 3 ? 300000 : 200);
}

int main(int argc, char** argv) {
    all(argc > 1 ? atoi(argv[1]) : 1);
    return 0;
}
