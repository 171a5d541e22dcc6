// Usage: mpi_calls query|poll|message|collective CALLS, or mpi_calls second.
// Prints the nanoseconds of CPU time that one MPI call takes on a single rank, where there is nobody to wait for.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void poll_once(void) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void send_to_self(int tag) {
    int out = 0, in;
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void reduce_once(void) {
    double out = 1, in;
    MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const char* kind = argc > 1 ? argv[1] : "";
    long calls = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    const double start = cpu_ns();
    if (strcmp(kind, "query") == 0) {
        int rank;
        for (long i = 0; i < calls; ++i) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    } else if (strcmp(kind, "poll") == 0) {
        for (long i = 0; i < calls; ++i) poll_once();
    } else if (strcmp(kind, "message") == 0) {
        for (long i = 0; i < calls; i += 3) send_to_self((int)(i % 100));
    } else if (strcmp(kind, "collective") == 0) {
        for (long i = 0; i < calls; ++i) reduce_once();
    } else {
        const double end = MPI_Wtime() + 1;
        for (calls = 0; MPI_Wtime() < end; calls += 2) poll_once();
    }
    printf("%.2f\n", (cpu_ns() - start) / (double)calls);
    return MPI_Finalize();
}
