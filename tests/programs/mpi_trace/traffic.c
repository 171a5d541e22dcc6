// Known MPI traffic. The first argument names the scene; test_mpi_tracing.py has the figures that each must give.

#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;
static int out[4096], in[4096];
static sem_t threads_done;

static void* exchange_in_thread(void* argument) {
    const int tag = *(int*)argument;
    int sum = 0;
    for (int i = 0; i < 50; ++i) {
        int got = 0;
        MPI_Request requests[2];
        MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &requests[0]);
        MPI_Issend(&i, 1, MPI_INT, 1 - rank, tag, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        sum += got;
    }
    in[tag] = sum;
    sem_post(&threads_done);
    return NULL;
}

static void counts(void) {
    static int tags[] = {1, 2};
    sem_init(&threads_done, 0, 0);
    for (int i = 0; i < 2; ++i) {
        pthread_t thread;
        pthread_create(&thread, NULL, exchange_in_thread, &tags[i]);
        pthread_detach(thread);
    }
    for (int i = 0; i < 2; ++i) sem_wait(&threads_done);
    for (int i = 0; i < 7; ++i) MPI_Allreduce(MPI_IN_PLACE, in, 3, MPI_INT, MPI_SUM, WORLD);
    const double start = MPI_Wtime();
    usleep(2000);
    const double slept = MPI_Wtime() - start;
    printf("rank %d: %d %d %s\n", rank, in[1], in[2], slept > 0.001 && slept < 100 ? "timed" : "wrong time");
}

// In each of these, world rank 0 sends to world rank 1, with a tag that is also the number of ints.
static void send_ints(int tag, int to, MPI_Comm comm) {
    MPI_Send(out, tag, MPI_INT, to, tag, comm);
}

static void receive_anything(MPI_Comm comm) {
    MPI_Recv(in, 4096, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
}

static void pass_ints(int tag, int to, MPI_Comm comm) {
    if (rank == 0) send_ints(tag, to, comm);
    if (rank == 1) receive_anything(comm);
}

static void on_other_communicators(void) {
    MPI_Comm reversed, alone, copy, inter, merged, grouped;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    pass_ints(2, size - 2, reversed);

    MPI_Comm_split(WORLD, rank == 0 ? 0 : MPI_UNDEFINED, 0, &alone);
    if (rank == 0) MPI_Comm_dup(alone, &copy);  // Rank 0 has now made more communicators than the others.
    MPI_Request request;
    MPI_Comm_idup(reversed, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    pass_ints(3, size - 2, copy);

    MPI_Comm side;
    MPI_Comm_split(WORLD, rank == 0, -rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0 ? size - 1 : 0, 99, &inter);
    pass_ints(4, size - 2, inter);
    MPI_Bcast(in, 5, MPI_INT, rank == 0 ? MPI_ROOT : 0, inter);
    MPI_Intercomm_merge(inter, rank == 0, &merged);
    pass_ints(5, size - 2, merged);

    MPI_Group all, pair;
    const int members[] = {1, 0};
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 2, members, &pair);
    for (int tag = 6; tag <= 7 && rank < 2; ++tag) {
        MPI_Comm_create_group(WORLD, pair, 0, &grouped);
        if (rank == 0) send_ints(tag, 0, grouped);
        if (rank == 1) MPI_Irecv(in, 4096, MPI_INT, MPI_ANY_SOURCE, tag, grouped, &request);
        MPI_Comm_free(&grouped);
        if (rank == 1) MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void through_requests(void) {
    enum { many = 100 };
    MPI_Request requests[many];
    int index, done, indices[many];
    if (rank == 0) {
        MPI_Send_init(out, 8, MPI_INT, 1, 8, WORLD, &requests[0]);
    } else {
        MPI_Recv_init(in, 100, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, &requests[0]);
    }
    for (int round = 0; round < 3; ++round) {
        MPI_Startall(1, requests);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);  // It is inactive now.
    }
    MPI_Request_free(&requests[0]);

    for (int way = 0; way < 4; ++way) {
        for (int i = 0; i < many; ++i) {
            if (rank == 0) MPI_Isend(out, 9, MPI_INT, 1, 9, WORLD, &requests[i]);
            if (rank == 1) MPI_Irecv(in + 10 * i, 10, MPI_INT, 0, 9, WORLD, &requests[i]);
        }
        for (int left = many; left > 0; left -= done) {
            if (way == 0) MPI_Waitsome(many, requests, &done, indices, MPI_STATUSES_IGNORE);
            if (way == 1) MPI_Testany(many, requests, &index, &done, MPI_STATUS_IGNORE);
            if (way == 2) MPI_Test(&requests[left - 1], &done, MPI_STATUS_IGNORE);
            if (way == 3) MPI_Testall(many, requests, &done, MPI_STATUSES_IGNORE), done *= many;
        }
    }
    MPI_Irecv(in, 1, MPI_INT, 1 - rank, 777, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    MPI_Irecv(in + 1, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

static void with_probes_and_types(void) {
    for (int tag = 10; tag <= 11; ++tag) {  // The second type is likely to get the handle of the first.
        MPI_Datatype block;
        MPI_Type_contiguous(tag, MPI_INT, &block);
        MPI_Type_commit(&block);
        MPI_Message message;
        if (rank == 0) MPI_Send(out, 1, block, 1, tag, WORLD);
        if (rank == 1) MPI_Mprobe(MPI_ANY_SOURCE, tag, WORLD, &message, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Mrecv(in, 1, block, &message, MPI_STATUS_IGNORE);
        MPI_Type_free(&block);
    }
    MPI_Sendrecv_replace(in, 12, MPI_INT, rank == 0 ? 1 : MPI_PROC_NULL, 12, rank == 1 ? 0 : MPI_PROC_NULL, 12, WORLD,
                         MPI_STATUS_IGNORE);
}

static void collectives(void) {
    const int counts[] = {1, 2, 3}, places[] = {0, 1, 3};
    MPI_Gatherv(rank == 2 ? MPI_IN_PLACE : out, rank == 2 ? 999 : counts[rank], rank == 2 ? MPI_DATATYPE_NULL : MPI_INT,
                in, rank == 2 ? counts : NULL, places, MPI_INT, 2, WORLD);
    MPI_Scatter(out, 2, MPI_INT, rank == 1 ? MPI_IN_PLACE : in, 2, MPI_INT, 1, WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 4, MPI_INT, WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Request request;
    MPI_Iallgather(out, 5, MPI_INT, in, 5, MPI_INT, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Comm ring;
    const int periodic = 1;
    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &ring);
    MPI_Neighbor_alltoall(out, 6, MPI_INT, in, 6, MPI_INT, ring);

    MPI_Win window;
    int* memory;
    MPI_Win_allocate(400, sizeof(int), MPI_INFO_NULL, ring, &memory, &window);
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(out, 7, MPI_INT, 2, 0, 7, MPI_INT, window);
    if (rank == 0) MPI_Get(in, 8, MPI_INT, 2, 50, 8, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static void variety(void) {
    pass_ints(1, 1, WORLD);
    on_other_communicators();
    if (rank < 2) through_requests();
    if (rank < 2) with_probes_and_types();
    collectives();
}

// Requests whose handles say little, and collectives in which not every block moves. For two ranks.
static void corners(void) {
    enum { rounds = 5, bytes = 200000 };
    static char data[bytes], pool[rounds * (bytes + MPI_BSEND_OVERHEAD + 100)];
    MPI_Request requests[2];
    if (rank == 0) {
        MPI_Buffer_attach(pool, sizeof pool);
        MPI_Bsend_init(data, bytes, MPI_CHAR, 1, 3, WORLD, requests);
        for (int i = 0; i < rounds; ++i) MPI_Start(requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
        MPI_Request_free(requests);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < rounds && rank == 1; ++i) MPI_Recv(data, bytes, MPI_CHAR, 0, 3, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);

    for (int i = 0; i < 2 && rank == 0; ++i) MPI_Isend(out, 1, MPI_INT, 1, 21 + i, WORLD, &requests[i]);
    for (int i = 0; i < 2; ++i) rank == 0 ? (void)MPI_Wait(&requests[i], MPI_STATUS_IGNORE) : receive_anything(WORLD);

    MPI_Comm line;
    const int periodic = 0, counts[] = {3, 3}, places[] = {0, 3};
    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line);
    MPI_Neighbor_alltoall(out, 6, MPI_INT, in, 6, MPI_INT, line);
    MPI_Neighbor_allgatherv(out, 3, MPI_INT, in, counts, places, MPI_INT, line);
    MPI_Exscan(out, in, 2, MPI_INT, MPI_SUM, WORLD);
}

__attribute__((noinline)) static void send_late(int tag) {
    MPI_Barrier(WORLD);
    usleep(300000);
    MPI_Send(out, 1, MPI_INT, 0, tag, WORLD);
    ++out[0];  // No tail call, so that this function is the call site.
}

// Rank 0 waits three times: in MPI_Recv, in MPI_Probe, and for two messages at once.
static void late(void) {
    if (rank == 1) {
        for (int tag = 1; tag <= 3; ++tag) send_late(tag);
        MPI_Send(out, 1, MPI_INT, 0, 4, WORLD);
        return;
    }
    MPI_Barrier(WORLD);
    receive_anything(WORLD);
    MPI_Barrier(WORLD);
    MPI_Probe(1, 2, WORLD, MPI_STATUS_IGNORE);
    receive_anything(WORLD);
    MPI_Request requests[2];
    for (int i = 0; i < 2; ++i) MPI_Irecv(in + i, 1, MPI_INT, 1, 3 + i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

// The two ranks leave out different messages of one channel.
static void paused(void) {
    for (int i = 0; i < 10; ++i) {
        if (i == (rank == 0 ? 2 : 1)) MPI_Pcontrol(0);
        if (i == (rank == 0 ? 6 : 3)) MPI_Pcontrol(1);
        if (rank == 0) MPI_Send(out, i + 1, MPI_INT, 1, 0, WORLD);
        if (rank == 1) receive_anything(WORLD);
    }
    MPI_Pcontrol(2);
}

static void show(const char* what, int code) {
    int error_class = 0;
    MPI_Error_class(code, &error_class);
    if (rank == 1) printf("%s: %d\n", what, error_class);
}

static jmp_buf recovery;

static void jump_out(MPI_Comm* comm, int* code, ...) {
    (void)comm;
    longjmp(recovery, *code);
}

// Its calls lie far below the abandoned one, whose frame is left as it was.
__attribute__((noinline)) static void barriers_from_deep_down(void) {
    volatile char unused[1 << 16];
    unused[0] = 0;
    for (int i = 0; i < 3; ++i) MPI_Barrier(WORLD);
    ++unused[0];
}

static void errors(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Request requests[2];
    MPI_Comm world = WORLD;
    show("rank", MPI_Send(out, 1, MPI_INT, 1000, 0, WORLD));
    show("type", MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));
    show("count", MPI_Irecv(in, -1, MPI_INT, 0, 0, WORLD, requests));
    show("communicator", MPI_Bcast(in, 1, MPI_INT, 0, MPI_COMM_NULL));
    show("no request", MPI_Wait(NULL, MPI_STATUS_IGNORE));
    show("no requests", MPI_Waitall(2, NULL, MPI_STATUSES_IGNORE));
    show("negative", MPI_Waitall(-1, requests, MPI_STATUSES_IGNORE));
    show("free nothing", MPI_Request_free(NULL));
    show("free the world", MPI_Comm_free(&world));
    if (rank == 0) {
        for (int count = 5; count <= 8; ++count) MPI_Send(out, count, MPI_INT, 1, 0, WORLD);
    } else {
        show("truncated", MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
        MPI_Irecv(in, 100, MPI_INT, 0, 0, WORLD, &requests[0]);
        MPI_Irecv(in + 100, 1, MPI_INT, 0, 0, WORLD, &requests[1]);
        show("one of two", MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
        receive_anything(WORLD);
    }

    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (setjmp(recovery) == 0) MPI_Send(out, 1, MPI_INT, 1000, 0, WORLD);
    barriers_from_deep_down();
}

#if MPI_VERSION >= 4
// Without MPI_Init, so there is no MPI_COMM_WORLD.
static int in_a_session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "traffic", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    if (rank == 0) MPI_Send_c(out, 1, MPI_INT, 1, 1, comm);
    if (rank == 1) MPI_Recv_c(in, 10, MPI_INT, 0, 1, comm, MPI_STATUS_IGNORE);
    MPI_Isendrecv(out, 2, MPI_INT, 1 - rank, 2, in, 10, MPI_INT, 1 - rank, 2, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    if (rank == 0) MPI_Psend_init(out, 2, 3, MPI_INT, 1, 6, comm, MPI_INFO_NULL, &request);
    if (rank == 1) MPI_Precv_init(in, 2, 3, MPI_INT, 0, 6, comm, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) MPI_Pready_range(0, 1, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);

    MPI_Allreduce_init(out, in, 4, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &request);
    for (int i = 0; i < 2; ++i) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    return MPI_Session_finalize(&session);
}
#endif

int main(int argc, char** argv) {
    const char* scene = argc > 1 ? argv[1] : "";
#if MPI_VERSION >= 4
    if (strcmp(scene, "session") == 0) return in_a_session();
#endif
    int provided;
    MPI_Init_thread(&argc, &argv, strcmp(scene, "counts") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (strcmp(scene, "counts") == 0) counts();
    if (strcmp(scene, "variety") == 0) variety();
    if (strcmp(scene, "corners") == 0) corners();
    if (strcmp(scene, "late") == 0) late();
    if (strcmp(scene, "paused") == 0) paused();
    if (strcmp(scene, "errors") == 0) errors();
    return MPI_Finalize();
}
