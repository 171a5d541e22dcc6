// Calls a collective on a fibre whose stack is the end of a local array, and prints how much of the rest has changed.

#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

static void reduce(void) {
    double value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
    enum { data_size = 16384, stack_size = 8192, pattern = 0x55 };
    char memory[data_size + stack_size];
    ucontext_t outside, inside;
    MPI_Init(&argc, &argv);
    reduce();  // The dynamic linker needs more stack for a first call.
    memset(memory, pattern, sizeof memory);
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = memory + data_size, .ss_size = stack_size};
    inside.uc_link = &outside;
    makecontext(&inside, reduce, 0);
    swapcontext(&outside, &inside);
    int changed = 0;
    for (int i = 0; i < data_size; ++i) changed += memory[i] != pattern;
    printf("%d\n", changed);
    return MPI_Finalize();
}
