// Usage: steps late|copy|launch|hang. It prints the time that rank 1 has waited for its GPU.

#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "../now.h"

void launch(double seconds), fetch(void), cudaDeviceSynchronize(void);

__attribute__((noipa)) void finish_step(void) {
    cudaDeviceSynchronize();
}

__attribute__((noipa)) void many_kernels(void) {
    for (int i = 0; i < 6000; ++i) launch(0);
}

int main(int argc, char** argv) {
    int rank = 0;
    double waited_s = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    launch(0);
    finish_step();
    for (int step = 0; step < 40; ++step) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (strcmp(argv[1], "launch") == 0) many_kernels();
        if (strcmp(argv[1], "copy") == 0) launch(0.03);
        if (strcmp(argv[1], "late") == 0 && rank == 1) launch(0.03);
        if (strcmp(argv[1], "hang") == 0 && rank == 1) launch(100);
        const double start = now();
        strcmp(argv[1], "copy") == 0 ? fetch() : finish_step();
        waited_s += now() - start;
    }
    if (rank == 1) printf("%f\n", waited_s);
    return MPI_Finalize();
}
