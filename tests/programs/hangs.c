// Usage: hangs sends|file|trickle|left_early|helper_thread, on three ranks.
// The first two hang for good. The others only look so, until the file "go" appears.

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static int rank;

static int may_go(void) {
    return access("go", F_OK) == 0;
}

__attribute__((noipa)) void pass_on(void) {
    static char too_long_to_buffer[1 << 22];
    MPI_Request request;
    MPI_Isend(too_long_to_buffer, sizeof too_long_to_buffer, MPI_CHAR, (rank + 1) % 3, 6, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);  // The stuck send.
    __asm__ volatile("");
}

__attribute__((noipa)) void checkpoint(void) {
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "state", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (rank != 1) MPI_File_set_size(file, 100);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_close(&file);
}

// Rank 0 is always seen in the same call, a power of two of calls later.
static void trickle(void) {
    for (int stops = 0; !stops;) {
        if (rank == 1) usleep(100000);
        stops = rank == 1 && may_go();
        for (int i = 0; i < 16; ++i) MPI_Bcast(&stops, 1, MPI_INT, 1, MPI_COMM_WORLD);
    }
}

// Rank 1 has left the collective call in which rank 0 waits, and waits for rank 0 in turn.
static void left_early(void) {
    int one = 1, sum = 0;
    while (rank == 2 && !may_go()) usleep(10000);
    MPI_Reduce(&one, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) MPI_Send(&sum, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&sum, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static atomic_int is_computed;

static void* compute(void* unused) {
    while (!may_go()) {
        for (volatile int i = 0; i < 100000; ++i) continue;
    }
    is_computed = 1;
    return unused;
}

// The main threads poll each other in a circle, and send once their workers are done.
static void helper_thread(void) {
    pthread_t worker;
    MPI_Request request;
    int value = 0, has_come = 0;
    pthread_create(&worker, NULL, compute, NULL);
    MPI_Irecv(&value, 1, MPI_INT, (rank + 1) % 3, 0, MPI_COMM_WORLD, &request);
    while (!is_computed) MPI_Test(&request, &has_come, MPI_STATUS_IGNORE);
    MPI_Send(&rank, 1, MPI_INT, (rank + 2) % 3, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    pthread_join(worker, NULL);
}

int main(int argc, char** argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "sends") == 0) pass_on();
    if (strcmp(argv[1], "file") == 0) checkpoint();
    if (strcmp(argv[1], "trickle") == 0) trickle();
    if (strcmp(argv[1], "left_early") == 0) left_early();
    if (strcmp(argv[1], "helper_thread") == 0) helper_thread();
    return MPI_Finalize();
}
