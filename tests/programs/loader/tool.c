/* A PMPI tool that prints its callers. As Darshan does, it also defines the profiling name of MPI_Init, and finds the
 * library's functions with dlsym. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define NEXT(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

static void show(const char* call, const void* return_address) {
    Dl_info caller;
    if (dladdr(return_address, &caller) != 0) printf("%s from %s\n", call, basename(caller.dli_fname));
}

int PMPI_Init(int* count, char*** arguments) {
    return NEXT(PMPI_Init)(count, arguments);
}

int MPI_Init(int* count, char*** arguments) {
    return PMPI_Init(count, arguments);
}

int MPI_Barrier(MPI_Comm communicator) {
    show("barrier", __builtin_return_address(0));
    return PMPI_Barrier(communicator);
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm communicator) {
    show("bcast", __builtin_return_address(0));
    return NEXT(MPI_Bcast)(buffer, count, type, root, communicator);
}
