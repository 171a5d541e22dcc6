// OpenMP threads between reductions.
#include <mpi.h>

#include "spin.h"

OWN_FRAME void in_parallel(void) {
    spin(0.01);
}

int main(int argc, char** argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    for (int step = 0; step < 30; ++step) {
#pragma omp parallel num_threads(3)
        in_parallel();
        MPI_Allreduce(MPI_IN_PLACE, &provided, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
