// Rank 0 waits for rank 1 until the file `next` exists. Then rank 1 waits for rank 0, which sleeps for good.

#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
    int rank = 0, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) {
        while (access("next", F_OK) != 0) usleep(100000);
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (;;) usleep(100000);
}
