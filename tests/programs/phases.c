// Computes in early(), sleeps in pause_between(), and computes in late(). With an argument it then hangs in stuck().

#include <mpi.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void compute(clock_t ticks) {
    for (const clock_t end = clock() + ticks; clock() < end;) {
        for (int i = 0; i < 200000; ++i) sink += i;
    }
}

__attribute__((noinline)) void early(void) {
    compute(CLOCKS_PER_SEC / 5);
}

__attribute__((noinline)) void pause_between(void) {
    sleep(1);
    ++sink;
}

__attribute__((noinline)) void late(void) {
    compute(CLOCKS_PER_SEC / 4);
}

__attribute__((noinline)) void stuck(void) {
    sleep(100);
    ++sink;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    early();
    pause_between();
    late();
    if (argc > 1) stuck();
    return MPI_Finalize();
}
