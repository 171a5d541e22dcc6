// Spends its time in functions whose names are markup, one after the other, and calls MPI in between.

#include <mpi.h>

#include "now.h"

static volatile double sink;

#define SPINNER(name, symbol)                                  \
    __attribute__((noinline)) void name(void) __asm__(symbol); \
    void name(void) {                                          \
        for (double end = now() + 0.3; now() < end;) {         \
            for (int i = 0; i < 20000; ++i) sink += __LINE__;  \
        }                                                      \
    }

SPINNER(first, "\"first</script><script>document.title='run'</script>\"")
SPINNER(second, "\"second<!--<img src=x onerror=alert(1)>&amp\"")

int main(int argc, char** argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    first();
    if (rank == 1) second();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
