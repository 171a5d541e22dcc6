// Usage: alltoall [BYTES [SECONDS]]
// Every rank sends BYTES to every rank, again and again for about SECONDS, and checks what it receives.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const int bytes = argc > 1 ? atoi(argv[1]) : 1024;
    const double seconds = argc > 2 ? atof(argv[2]) : 2;
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    const size_t total = (size_t)bytes * size;
    unsigned char* sent = malloc(total);
    unsigned char* received = malloc(total);
    memset(sent, rank, total);

    const double end = MPI_Wtime() + seconds;
    for (int go_on = 1; go_on;) {
        for (int round = 0; round < 20; ++round) {
            MPI_Alltoall(sent, bytes, MPI_BYTE, received, bytes, MPI_BYTE, MPI_COMM_WORLD);
        }
        go_on = MPI_Wtime() < end;
        MPI_Bcast(&go_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }

    int wrong = 0;
    for (size_t i = 0; i < total; ++i) wrong |= received[i] != (unsigned char)(i / bytes);
    if (rank == 0) printf("%d ranks exchanged blocks of %d bytes\n", size, bytes);
    free(sent);
    free(received);
    MPI_Finalize();
    return wrong;
}
