// Usage: late_rank compute|sleep|both|copy|alltoall|reduce|finalize SECONDS
// With the first four, the last rank arrives that much later at an MPI_Allreduce. The next two keep all ranks busy
// alike. With the last, it is late for MPI_Finalize.

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "now.h"

static volatile double sink;

__attribute__((noinline)) void common_work(double seconds) {
    for (const double end = now() + seconds; now() < end;) {
        for (int i = 0; i < 20000; ++i) sink += 1;
    }
}

__attribute__((noinline)) void extra_work(double seconds) {
    for (const double end = now() + seconds; now() < end;) {
        for (int i = 0; i < 20000; ++i) sink += 2;  // The hot line.
    }
}

__attribute__((noinline)) void extra_sleep(double seconds) {
    const struct timespec span = {(time_t)seconds, (long)(seconds * 1e9) % 1000000000};
    sink += nanosleep(&span, NULL);
}

__attribute__((noinline)) void extra_both(double seconds) {
    const double end = now() + seconds;
    sink += usleep((useconds_t)(seconds * 1e6 * 2 / 3));
    while (now() < end) {
        for (int i = 0; i < 20000; ++i) sink += 3;
    }
}

__attribute__((noinline)) void extra_copy(double seconds) {
    static char from[1 << 19], to[sizeof from];
    for (const double end = now() + seconds; now() < end;)
        MPI_Alltoall(from, sizeof from, MPI_CHAR, to, sizeof to, MPI_CHAR, MPI_COMM_SELF);
}

__attribute__((noinline)) void exchange(int reduces, int ranks, double seconds) {
    const int count = (1 << 20) / (int)sizeof(double);
    double* sent = malloc(sizeof(double) * count * ranks);
    double* received = malloc(sizeof(double) * count * ranks);
    for (int i = 0; i < count * ranks; ++i) sent[i] = i;
    const double end = now() + seconds;
    for (int go_on = 1; go_on; MPI_Bcast(&go_on, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
        for (int i = 0; i < 50; ++i) {
            if (reduces) {
                MPI_Allreduce(sent, received, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            } else {
                MPI_Alltoall(sent, count, MPI_DOUBLE, received, count, MPI_DOUBLE, MPI_COMM_WORLD);
            }
        }
        go_on = now() < end;
    }
    free(sent);
    free(received);
}

int main(int argc, char** argv) {
    int rank = 0, ranks = 0;
    if (argc != 3) return 2;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int is_last = rank == ranks - 1;
    const char* mode = argv[1];
    const double seconds = strtod(argv[2], NULL);

    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(mode, "alltoall") == 0 || strcmp(mode, "reduce") == 0) {
        exchange(strcmp(mode, "reduce") == 0, ranks, seconds);
    } else if (strcmp(mode, "both") == 0) {
        if (is_last) extra_both(seconds);
    } else if (strcmp(mode, "copy") == 0) {
        if (is_last) extra_copy(seconds);
    } else if (strcmp(mode, "finalize") != 0) {
        common_work(0.1);
        if (is_last) (strcmp(mode, "sleep") == 0 ? extra_sleep : extra_work)(seconds);
    }
    MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (is_last && strcmp(mode, "finalize") == 0) extra_work(seconds);
    MPI_Finalize();
    return 0;
}
