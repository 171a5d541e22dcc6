// Rank 0 waits for rank 1, whose main thread waits for its worker.
#include <mpi.h>

#include "work.h"

WORK(common_work)
WORK(slow_chemistry)

__attribute__((noinline)) static void physics(int rank) {
#pragma omp parallel num_threads(2)
    {
        common_work(0.005);
        if (rank == 1 && omp_get_thread_num() == 1) slow_chemistry(0.3);
    }
    STAY();
}

int main(int count, char** arguments) {
    int rank, provided;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 5; step++) {
        physics(rank);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
