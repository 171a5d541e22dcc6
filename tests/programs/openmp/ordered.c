// An ordered loop whose iterations skip their ordered part. A thread then waits for its turn when it asks for more
// work.
#include "work.h"

WORK(slow_iteration)

static volatile unsigned long long iterations = 8, never = 100;

__attribute__((noinline)) static void in_turn(void) {
    const unsigned long long count = iterations;
#pragma omp parallel for ordered schedule(static, 1) num_threads(2)
    for (unsigned long long i = 0; i < count; ++i) {
        if (i % 2 == 0) slow_iteration(0.1);
        if (i == never) {
#pragma omp ordered
            slow_iteration(0);
        }
    }
    STAY();
}

int main(void) {
    in_turn();
    STAY();
    return 0;
}
