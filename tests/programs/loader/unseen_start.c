/* A tool that starts Open MPI as its OpenSHMEM does: by no MPI function. */
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

int ompi_mpi_init(int count, char** arguments, int wanted_level, int* level, bool may_be_repeated);

int MPI_Init(int* count, char*** arguments) {
    int level = 0;
    return ompi_mpi_init(count != NULL ? *count : 0, arguments != NULL ? *arguments : NULL, MPI_THREAD_SINGLE, &level,
                         false);
}
