// Usage: names_alltoall SECONDS [BYTES]
// Exchanges 64 KB between all ranks until the first rank has used that much CPU time.
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const clock_t end = clock() + (clock_t)(strtod(argv[1], NULL) * CLOCKS_PER_SEC);
    const int bytes = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 64 * 1024;
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char* sent = calloc(ranks, bytes);
    char* received = calloc(ranks, bytes);
    for (int more = 1; more;) {
        for (int i = 0; i < 20; ++i) MPI_Alltoall(sent, bytes, MPI_BYTE, received, bytes, MPI_BYTE, MPI_COMM_WORLD);
        more = clock() < end;
        MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    free(sent);
    free(received);
    return MPI_Finalize();
}
