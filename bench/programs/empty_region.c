// Prints the nanoseconds that an empty parallel region of two threads takes: the median of many short batches.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { regions_in_batch = 50, most_batches = 65536 };

static int compare(const void* a, const void* b) {
    return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int count, char** arguments) {
    static double batches[most_batches];
    int done = 0;
    const double end = omp_get_wtime() + (count > 1 ? atof(arguments[1]) : 1);
    do {
        const double start = omp_get_wtime();
        for (int i = 0; i < regions_in_batch; i++) {
#pragma omp parallel num_threads(2)
            __asm__ volatile("");
        }
        batches[done++] = (omp_get_wtime() - start) * 1e9 / regions_in_batch;
    } while (done < most_batches && omp_get_wtime() < end);
    qsort(batches, done, sizeof *batches, compare);
    printf("%f\n", batches[done / 2]);
}
