// Usage: random_walk SECONDS DEPTH. Each step descends through a random chain of four functions, so that nearly all of
// its samples have different stacks. The last rank works longer.

#include <mpi.h>
#include <stdlib.h>

static unsigned long state = 1;
static int rounds;
static volatile int sink;

static void descend(int depth);

#define STEP(name)                                       \
    __attribute__((noipa)) static void name(int depth) { \
        descend(depth - 1);                              \
        sink = depth;                                    \
    }
// NOLINTBEGIN(misc-no-recursion): that is its purpose.
STEP(north)
STEP(east)
STEP(south)
STEP(west)

__attribute__((always_inline)) static inline void descend(int depth) {
    static void (*const steps[])(int) = {north, east, south, west};
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    if (depth > 0) {
        steps[state >> 62](depth);
        return;
    }
    for (int i = 0; i < rounds; ++i) sink = i;
}
// NOLINTEND(misc-no-recursion)

int main(int argc, char** argv) {
    int rank = 0, size = 0, goes_on = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    rounds = rank == size - 1 ? 300000 : 200000;
    for (const double end = MPI_Wtime() + strtod(argv[1], NULL); goes_on;) {
        for (int walk = 0; walk < 20; ++walk) descend((int)strtol(argv[2], NULL, 10));
        int mine = MPI_Wtime() < end;
        MPI_Sendrecv(&mine, 1, MPI_INT, size - 1 - rank, 0, &goes_on, 1, MPI_INT, size - 1 - rank, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Allreduce(&mine, &goes_on, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
