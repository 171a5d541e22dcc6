// Serial code, an uneven region and an even one. Prints the seconds that its two threads waited and idled.
#include <stdio.h>

#include "work.h"

WORK(serial_setup)
WORK(flux)

static double waited, in_regions, finished[2];

static void account(double start) {
    const double end = omp_get_wtime();
    waited += 2 * end - finished[0] - finished[1];
    in_regions += end - start;
}

__attribute__((noinline)) static void advect(int slow_thread) {
    const double start = omp_get_wtime();
#pragma omp parallel num_threads(2)
    {
        flux(omp_get_thread_num() == slow_thread ? 0.16 : 0.04);
        finished[omp_get_thread_num()] = omp_get_wtime();
    }
    account(start);
}

__attribute__((noinline)) static void diffuse(void) {
    const double start = omp_get_wtime();
#pragma omp parallel num_threads(2)
    {
        flux(0.04);
        finished[omp_get_thread_num()] = omp_get_wtime();
    }
    account(start);
}

int main(void) {
    const double start = omp_get_wtime();
    for (int step = 0; step < 4; step++) {
        advect(step % 2);
        serial_setup(0.1);
        diffuse();
    }
    const double elapsed = omp_get_wtime() - start;
    printf("%f %f %f\n", waited, elapsed - in_regions, 2 * elapsed);
}
