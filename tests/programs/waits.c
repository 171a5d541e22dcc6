// Usage: waits groups|chain|master|slow_master blocking|requests STEP_US SECONDS, or waits deadlock|absent.
// Work is sleep, or with steps under a millisecond a spin that yields, so that four ranks fit on any machine.

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "now.h"

static int rank, ranks, uses_requests;
static volatile int sink;

#define WORK(name)                                                                           \
    __attribute__((noipa)) void name(int us) {                                               \
        if (us >= 1000) usleep(us);                                                          \
        for (const double end = now() + us * 1e-6; us < 1000 && now() < end;) sched_yield(); \
        sink += 1;                                                                           \
    }
WORK(common)
WORK(culprit)
WORK(innocent)

static void reduce(MPI_Comm group) {
    int value = 0;
    MPI_Request request;
    if (!uses_requests) return (void)MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, group);
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, group, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void exchange(void) {
    const int peers[] = {rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL};
    int out = 0, in[2];
    MPI_Request requests[4];
    MPI_Status statuses[4];
    for (int i = 0; i < 2; ++i) {
        if (uses_requests) {
            MPI_Irecv(&in[i], 1, MPI_INT, peers[i], i, MPI_COMM_WORLD, &requests[i]);
            MPI_Isend(&out, 1, MPI_INT, peers[1 - i], i, MPI_COMM_WORLD, &requests[2 + i]);
        } else {
            MPI_Sendrecv(&out, 1, MPI_INT, peers[1 - i], i, in, 1, MPI_INT, peers[i], i, MPI_COMM_WORLD, statuses);
        }
    }
    if (uses_requests) MPI_Waitall(4, requests, statuses);
}

static int receive(int source, int tag, MPI_Status* status) {
    int value = 0;
    MPI_Request request;
    if (uses_requests) {
        MPI_Irecv(&value, 1, MPI_INT, source, tag, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, status);
    } else {
        MPI_Recv(&value, 1, MPI_INT, source, tag, MPI_COMM_WORLD, status);
    }
    return value;
}

static void farm(int is_slow, int step, int tasks) {
    MPI_Status status;
    for (int i = 0; rank == 0 && i < tasks + ranks - 1; ++i) {
        const int goes_on = i < tasks;
        receive(MPI_ANY_SOURCE, 0, &status);
        if (is_slow) culprit(step);
        MPI_Send(&goes_on, 1, MPI_INT, status.MPI_SOURCE, 1, MPI_COMM_WORLD);
    }
    while (rank != 0) {
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        if (!receive(0, 1, &status)) break;
        innocent(step);
    }
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const char* mode = argv[1];
    if (argc == 2) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 1 && strcmp(mode, "deadlock") == 0) receive(2, 77, MPI_STATUS_IGNORE);
        while (rank == 1) culprit(100000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    uses_requests = strcmp(argv[2], "requests") == 0;
    const int step = (int)strtol(argv[3], NULL, 10), steps = (int)(strtod(argv[4], NULL) * 1e6 / step);
    MPI_Comm group;
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &group);
    if (strstr(mode, "master") != NULL) farm(mode[0] == 's', step, mode[0] == 's' ? steps : 3 * steps);
    for (int i = 0; strstr(mode, "master") == NULL && i < steps / 2; ++i) {
        const int is_chain = strcmp(mode, "chain") == 0;
        if (rank == 0) culprit(step);
        is_chain || rank < 2 ? common(step) : innocent(2 * step);
        is_chain ? exchange() : reduce(group);
    }
    return MPI_Finalize();
}
