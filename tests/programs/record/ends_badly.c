// Usage: ends_badly abort|crash|hang. Each rank keeps a file "progress.RANK" with its pid and its CPU seconds so far.
// After 1.5 s rank 0 ends as told, or all go on for two minutes.
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

OWN_FRAME void works(void) {
    spin(0.02);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char text[64];
    snprintf(text, sizeof text, "progress.%d", rank);
    const int progress = open(text, O_WRONLY | O_CREAT, 0666);
    for (int step = 1; step <= 6000; ++step) {
        works();
        const int length = snprintf(text, sizeof text, "%d %d %9.3f\n", getpid(), size, step * 0.02);
        if (pwrite(progress, text, length, 0) < 0) return 1;
        if (rank == 0 && step == 75 && strcmp(argv[1], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
        if (rank == 0 && step == 75 && strcmp(argv[1], "crash") == 0) raise(SIGSEGV);
    }
    MPI_Finalize();
    return 0;
}
