// Calls MPI from the very top of a stack, below a page that cannot be read.

#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

static int size, start, ones[2] = {1, 1}, sum, received;
static MPI_Datatype part;

static void fibre(void) {
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Scan(ones, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allgather(ones, 1, MPI_INT, &received, 1, MPI_INT, MPI_COMM_SELF);
    MPI_Type_create_subarray(1, &size, ones, &start, MPI_ORDER_C, MPI_INT, &part);
}

int main(int argc, char** argv) {
    const long page = sysconf(_SC_PAGESIZE), stack_size = 256 * page;
    char* stack = mmap(NULL, stack_size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t outside, inside;
    if (stack == MAP_FAILED || mprotect(stack + stack_size, page, PROT_NONE) != 0) return 1;
    MPI_Init(&argc, &argv);
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = stack_size};
    inside.uc_link = &outside;
    makecontext(&inside, fibre, 0);
    swapcontext(&outside, &inside);
    MPI_Type_size(part, &size);
    printf("%d %d %d\n", sum, received, size);
    return MPI_Finalize();
}
