// Compiled twice, once with SECOND. Each half has a function `pack` and a parallel region of its own.

#include <time.h>

static volatile int sink;

#define SPIN(seconds)                                                                    \
    for (const clock_t end = clock() + (long)((seconds)*CLOCKS_PER_SEC); clock() < end;) \
        for (int i = 0; i < 200000; ++i) sink = i

#ifdef SECOND
__attribute__((noinline)) static void pack(void) {
    SPIN(0.1);
}

void second(void) {
    pack();
#pragma omp parallel num_threads(1)
    SPIN(0.2);
    sink = 0;
}
#else
void second(void);

__attribute__((noinline)) static void pack(void) {
    SPIN(0.3);
}

int main(void) {
    second();
    pack();
#pragma omp parallel num_threads(1)
    SPIN(0.4);
    return 0;
}
#endif
