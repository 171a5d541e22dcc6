// Usage: sites MODE. Each mode makes MPI calls whose sites, sizes or queues are known.

#include <alloca.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define OWN_FRAME __attribute__((noipa))

enum { most_bytes = 1 << 20, flood = 8000 };
static int rank, size;
static volatile int sink;
static char *out, *in;

OWN_FRAME void sum(int count) {
    MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    sink += 1;
}

OWN_FRAME void checked_sum(int count) {
    sum(count);
    sink += 1;
}

OWN_FRAME void norm(void) {
    checked_sum(1);
    sink += 1;
}

OWN_FRAME void histogram(void) {
    checked_sum(1000);
    sink += 1;
}

/// Its stack pointer is another at each call.
OWN_FRAME void on_varying_stack(int bytes) {
    char* volatile room = alloca(bytes);
    MPI_Bcast(room, 1, MPI_CHAR, 0, MPI_COMM_SELF);
    sink += 1;
}

OWN_FRAME void transpose(int bytes) {
    MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD);
    sink += 1;
}

/// One call of each, so no sample is likely to fall into it.
OWN_FRAME void each_collective_once(int count) {
    MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
    MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Bcast(out, count, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Allgather(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
    sink += 1;
}

OWN_FRAME void exchange(int bytes) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(in, bytes, MPI_BYTE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, bytes, MPI_BYTE, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}

OWN_FRAME void send_all(void) {
    for (int tag = 0; tag < flood; ++tag) MPI_Send(out, 8, MPI_BYTE, 1, tag, MPI_COMM_WORLD);
    sink += 1;
}

OWN_FRAME void drain(int is_in_order) {
    for (int i = 0; i < flood; ++i)
        MPI_Recv(in, 8, MPI_BYTE, 0, is_in_order ? i : flood - 1 - i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sink += 1;
}

/// Whether or not the calls before are kept, this one is: rank 1 waits long in it.
static void meet_late(void) {
    for (const double end = MPI_Wtime() + 0.2; rank == 0 && MPI_Wtime() < end;) sink += 1;
    MPI_Barrier(MPI_COMM_WORLD);
}

/// With `is_matched`, the messages are there before their receives.
static void post_many(int is_matched) {
    static MPI_Request requests[flood];
    static MPI_Status statuses[flood];
    if (is_matched && rank == 0) send_all();
    if (is_matched) meet_late();
    for (int tag = 0; rank == 1 && tag < flood; ++tag)
        MPI_Irecv(in + 8L * tag, 8, MPI_BYTE, 0, tag, MPI_COMM_WORLD, &requests[tag]);
    meet_late();
    if (!is_matched && rank == 0) send_all();
    if (rank == 1) MPI_Waitall(flood, requests, statuses);
}

static void cancel_before_flood(void) {
    for (int i = 0; rank == 1 && i < flood; ++i) {
        MPI_Request request;
        MPI_Irecv(in, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    meet_late();
    if (rank == 0) send_all();
    meet_late();
    meet_late();
    if (rank == 1) drain(1);
}

/// Only the messages of send_early pile up.
OWN_FRAME void send_early(void) {
    MPI_Send(out, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    sink += 1;
}

static void flood_between_other_messages(void) {
    for (int i = 0; i < flood; ++i) {
        if (rank == 0) send_early();
        MPI_Sendrecv(out, 8, MPI_BYTE, 1 - rank, 1, in, 8, MPI_BYTE, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    meet_late();
    for (int i = 0; rank == 1 && i < flood; ++i) MPI_Recv(in, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI has chosen the types.
static void keep_second(void* first, void* second, int* count, MPI_Datatype* type) {
    sink += first != second && *count > 0 && type != NULL;
}

/// At each site, only late and rare calls have the arguments that matter.
static void change_arguments(void) {
    MPI_Op ordered;
    MPI_Op_create(keep_second, 0, &ordered);
    for (int i = 0; i < 600; ++i) {
        const int bytes = i % 100 == 99 ? 500000 : 8, counts[] = {bytes, bytes}, starts[] = {0, bytes};
        MPI_Alltoallv(out, counts, starts, MPI_BYTE, in, counts, starts, MPI_BYTE, MPI_COMM_WORLD);
        MPI_Bcast(out, i == 599 ? 500000 : 256 + i % 256, MPI_BYTE, 0, MPI_COMM_WORLD);
        MPI_Allreduce(out, in, 50000, MPI_INT, i < 500 ? MPI_SUM : ordered, MPI_COMM_WORLD);
    }
}

static void start_alltoall(void) {
#if MPI_VERSION >= 4
    MPI_Request request;
    MPI_Alltoall_init(out, 1000, MPI_BYTE, in, 1000, MPI_BYTE, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Start.
    MPI_Request_free(&request);
#endif
}

static void put_many(void) {
    char* memory = NULL;
    MPI_Win window;
    MPI_Win_allocate(most_bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&memory, &window);
    for (int i = 0; i < 2000; ++i) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1 - rank, 0, window);
        MPI_Put(out, 1 << 18, MPI_BYTE, 1 - rank, 0, 1 << 18, MPI_BYTE, window);
        MPI_Win_unlock(1 - rank, window);
    }
    MPI_Win_free(&window);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    out = calloc(size, most_bytes);
    in = calloc(size, most_bytes);
    const char* mode = argv[1];
    for (int i = 0; strcmp(mode, "wrappers") == 0 && i < 300; ++i) i % 3 == 0 ? histogram() : norm();
    for (int i = 0; strcmp(mode, "varying") == 0 && i < 10000; ++i) on_varying_stack(16 * (i + 1));
    for (int i = 0; strcmp(mode, "sizes") == 0 && i < 510; ++i) transpose(i % 51 == 0 ? most_bytes : 8);
    for (int i = 0; strcmp(mode, "messages") == 0 && i < 3000; ++i) exchange(i % 3 == 0 ? 3000 : 100);
    for (const double end = MPI_Wtime() + 1; strcmp(mode, "steady") == 0;) {
        int goes_on = MPI_Wtime() < end;
        for (int i = 0; i < 100; ++i) exchange(1 << 15);
        MPI_Bcast(&goes_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
        if (!goes_on) break;
    }
    for (int i = 0; strncmp(mode, "flood", 5) == 0 && i < 6; ++i) {
        rank == 0 ? send_all() : drain(strcmp(mode, "flood-in-order") == 0);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (strcmp(mode, "once") == 0) each_collective_once(1 << 14);
    for (int i = 0; strcmp(mode, "often") == 0 && i < 100; ++i) each_collective_once(64);
    if (strcmp(mode, "changing") == 0) change_arguments();
    if (strcmp(mode, "persistent") == 0) start_alltoall();
    if (strncmp(mode, "posted", 6) == 0) post_many(strcmp(mode, "posted-late") == 0);
    if (strcmp(mode, "cancels") == 0) cancel_before_flood();
    if (strcmp(mode, "two-sends") == 0) flood_between_other_messages();
    if (strcmp(mode, "puts") == 0) put_many();
    return MPI_Finalize();
}
