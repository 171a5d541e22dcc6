// Usage: causes MODE STEP_US SECONDS spin|sleep, on two ranks. Each mode has a known cause of waiting.
// Work is paced by the clock. A busy machine stretches it all the same, so each rank writes the seconds that it really
// spent in each function to truth-RANK.json.

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "now.h"

static int rank, other, sleeps;
static const char* mode;
static volatile int sink;

#define WORK(name)                                       \
    static double name##_s;                              \
    __attribute__((noipa)) void name(double seconds) {   \
        const double start = now();                      \
        if (sleeps) usleep((useconds_t)(seconds * 1e6)); \
        while (now() < start + seconds)                  \
            for (int i = 0; i < 200; ++i) sink += 1;     \
        name##_s += now() - start;                       \
    }
WORK(common)
WORK(solve)
WORK(refine)

static int is(const char* name) {
    return strcmp(mode, name) == 0;
}

/// Rank 0's clock decides when the run ends, so that load cannot make it longer.
__attribute__((noipa)) int agree(int goes_on) {
    goes_on = goes_on || rank != 0;
    MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return goes_on;
}

/// The mean is 60% of the longest.
static void uneven(double step) {
    solve(rank == 1 ? step : step / 5);
}

static void two_causes(double step) {
    common(step / 4);
    if (rank == 0) solve(0.8 * step);
    MPI_Barrier(MPI_COMM_WORLD);
    common(step / 4);
    if (rank == 1) refine(0.2 * step);
}

static void one_after_another(double step) {
    int token = 0;
    if (rank == 1) MPI_Recv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    solve(step);
    if (rank == 0) MPI_Send(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
}

/// Data with holes must be packed by the sender, which does that only inside MPI.
static void without_progress(double step, double before_send, double after_receive) {
    enum { count = 1 << 16 };
    static double data[2 * count];
    MPI_Datatype every_other;
    MPI_Type_vector(count / 8, 8, 16, MPI_DOUBLE, &every_other);
    MPI_Type_commit(&every_other);
    if (rank == 0) {
        MPI_Request request;
        refine(before_send);
        MPI_Isend(data, 1, every_other, 1, 0, MPI_COMM_WORLD, &request);
        solve(step);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(data, 1, every_other, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        refine(after_receive);
    }
    MPI_Type_free(&every_other);
}

/// On rank 1 the two stretches are equally long, and end at the same call of MPI.
static void through_one_wrapper(double step) {
    refine(rank == 1 ? step : step / 3);
    agree(1);
    solve(step);
}

/// Rank 0 never waits. It only drives a receive while it works.
static void poll_between_work(double step) {
    int in = 0, is_done = 0;
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_INT, other, 0, MPI_COMM_WORLD, &request);
    if (rank == 1) refine(step * 0.7);
    for (int piece = 0; rank == 0 && piece < 50; ++piece) {
        solve(step / 50);
        if (!is_done) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    }
    MPI_Send(&rank, 1, MPI_INT, other, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void crash(double step) {
    const struct rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    solve(step);
    if (rank == 1) raise(SIGSEGV);
}

static void loop(double step, double seconds) {
    const double start = now();
    for (int i = 0; agree(now() < start + seconds); ++i) {
        const double done = (now() - start) / seconds;
        if (is("two")) two_causes(step);
        if (is("serial")) one_after_another(step);
        if (is("progress")) without_progress(step, 0, step);
        if (is("busy-sender")) without_progress(step, step / 2, 0);
        if (is("wrapper")) through_one_wrapper(step);
        if (is("overlap")) poll_between_work(step);
        if (is("alternating")) solve(rank == i % 2 ? step : step / 7);
        if (is("crash")) crash(step);
        if (is("hidden")) rank == 1 ? solve(step) : refine(step / 2);
        if (is("phases")) solve(rank == (done > 0.5) ? step : step / 5);
        if (is("rotating")) solve(rank == i % 2 ? step : step / 2);
        if (is("healthy") || is("stall")) common(step);
        if (is("stall") && rank == 1 && done > 0.75 && refine_s == 0) refine(0.5);
    }
}

// In the modes below, the calls under test are the only ones that make a rank wait.

static void write_together(double step, int steps) {
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "written", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (int i = 0; i < steps; ++i) {
        uneven(step);
        MPI_File_write_at_all(file, (MPI_Offset)sizeof i * (2 * i + rank), &i, 1, MPI_INT, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
}

static void put_in_epochs(double step, int steps) {
    int* memory = NULL;
    MPI_Win window;
    MPI_Group world, partner;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&memory, &window);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &other, &partner);
    if (is("fence")) MPI_Win_fence(0, window);
    for (int i = 0; i < steps; ++i) {
        uneven(step);
        if (is("pscw")) {
            MPI_Win_post(partner, 0, window);
            MPI_Win_start(partner, 0, window);
        }
        MPI_Put(&rank, 1, MPI_INT, other, 0, 1, MPI_INT, window);
        if (is("pscw")) {
            MPI_Win_complete(window);
            MPI_Win_wait(window);
        } else {
            MPI_Win_fence(0, window);
        }
    }
    MPI_Win_free(&window);
}

static void restart_requests(double step, int steps) {
    int in = 0;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(&in, 1, MPI_INT, other, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(&rank, 1, MPI_INT, other, 0, MPI_COMM_WORLD, &requests[1]);
    for (int i = 0; i < steps; ++i) {
        uneven(step);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
    }
    for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
}

static void gather_from_neighbours(double step, int steps) {
    const int length = 2, is_periodic = 0;
    int in[2];
    MPI_Comm line;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &length, &is_periodic, 0, &line);
    for (int i = 0; i < steps; ++i) {
        uneven(step);
        MPI_Neighbor_allgather(&rank, 1, MPI_INT, in, 1, MPI_INT, line);
    }
    MPI_Comm_free(&line);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = 1 - rank;
    mode = argv[1];
    sleeps = strcmp(argv[4], "sleep") == 0;
    const double step = strtod(argv[2], NULL) * 1e-6, seconds = strtod(argv[3], NULL), start = now();
    const int steps = (int)(seconds / step);
    if (is("io"))
        write_together(step, steps);
    else if (is("fence") || is("pscw"))
        put_in_epochs(step, steps);
    else if (is("persistent"))
        restart_requests(step, steps);
    else if (is("neighbours"))
        gather_from_neighbours(step, steps);
    else
        loop(step, seconds);

    FILE* truth = fopen(rank == 0 ? "truth-0.json" : "truth-1.json", "w");
    if (truth == NULL) return 1;
    fprintf(truth, "{\"common\": %f, \"solve\": %f, \"refine\": %f, \"all\": %f}\n", common_s, solve_s, refine_s,
            now() - start);
    fclose(truth);
    return MPI_Finalize();
}
