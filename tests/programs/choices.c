/* Each work_ function is left out by another choice of samples. It spins, and sends itself a message of its own size.
 */
#include <mpi.h>
#include <mpisample.h>
#include <pthread.h>
#include <time.h>

static int rank;
static char out[64], in[64];

#define SPIN()                                                              \
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) \
        for (volatile int turn = 0; turn < 200000; ++turn) continue
#define SEND(size) \
    MPI_Sendrecv(out, size, MPI_BYTE, rank, 0, in, size, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WORK(name, size)                              \
    __attribute__((noipa)) void* name(void* result) { \
        SPIN();                                       \
        SEND(size);                                   \
        return result;                                \
    }
// NOLINTEND(bugprone-macro-parentheses)
WORK(work_early, 1)
WORK(work_outside, 2)
WORK(work_rank, 4)
WORK(work_thread, 8)
WORK(work_region, 16)
WORK(work_late, 32)

int main(int argc, char** argv) {
    int provided;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    work_early(NULL);
    SPIN();
    MPI_Barrier(MPI_COMM_WORLD);
    work_outside(NULL);
    if (rank == 1) work_rank(NULL);
    pthread_create(&thread, NULL, work_thread, NULL);
    pthread_join(thread, NULL);
    mpisample_region_begin("solve");
    work_region(NULL);
    mpisample_region_end("solve");
    MPI_Barrier(MPI_COMM_WORLD);
    SPIN();
    work_late(NULL);
    if (argc > 1) {
        mpisample_region_end("never begun");
        for (int count = 0; count < 20000; ++count) SEND(0);
    }
    return MPI_Finalize();
}
