// Prints the mean one-way time of an 8-byte message between two ranks, in microseconds.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
    enum { round_trips = 2000000 };
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double message = 0;
    const double start = MPI_Wtime();
    for (int turn = 0; turn < 2 * round_trips; ++turn) {
        if (turn % 2 == rank) {
            MPI_Send(&message, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&message, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    if (rank == 0) printf("%f\n", (MPI_Wtime() - start) * 1e6 / (2 * round_trips));
    MPI_Finalize();
    return 0;
}
