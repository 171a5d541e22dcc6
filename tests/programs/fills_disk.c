// Computes in `early`, runs the shell command that it is given, then computes in `late`.
#include <stdlib.h>
#include <time.h>

static volatile long sink;

__attribute__((noinline)) void step(long i) {
    for (long k = 0; k < 100 + i % 7; ++k) sink += k;
}

static inline void compute(clock_t until) {
    while (clock() < until)
        for (long i = 0; i < 10000; ++i) step(i);
}

__attribute__((noinline)) void early(void) {
    compute(CLOCKS_PER_SEC / 2);
}

__attribute__((noinline)) void late(void) {
    compute(CLOCKS_PER_SEC);
}

int main(int argc, char** argv) {
    early();
    const int status = argc > 1 ? system(argv[1]) : 0;
    late();
    return status != 0;
}
