/* `traced_barriers COUNT` */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char** argv) {
    int rank;
    MPI_Init(&argc, &argv);
    for (int turn = 0; turn < 100; ++turn) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (long left = atol(argv[1]); left > 0; --left) MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
