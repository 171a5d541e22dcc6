// Five all-to-alls. Rank 1 comes late, so that rank 0 has to poll.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
    static char sent[2][1 << 16], received[2][1 << 16];
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 5; ++i) {
        if (rank == 1) usleep(1000);
        MPI_Alltoall(sent, sizeof sent[0], MPI_CHAR, received, sizeof sent[0], MPI_CHAR, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
