// Preloaded, it times the MPI calls that LAMMPS spends its time in, and prints their sum at MPI_Finalize.

#include <mpi.h>
#include <stdio.h>

#include "now.h"

static double seconds_in_mpi;

#define TIMED(name, parameters, arguments)        \
    int MPI_##name parameters {                   \
        const double start = now();               \
        const int status = PMPI_##name arguments; \
        seconds_in_mpi += now() - start;          \
        return status;                            \
    }

// clang-format off
TIMED(Init, (int* argc, char*** argv), (argc, argv))
TIMED(Barrier, (MPI_Comm c), (c))
TIMED(Wait, (MPI_Request* r, MPI_Status* s), (r, s))
TIMED(Bcast, (void* b, int n, MPI_Datatype t, int root, MPI_Comm c), (b, n, t, root, c))
TIMED(Send, (const void* b, int n, MPI_Datatype t, int to, int tag, MPI_Comm c), (b, n, t, to, tag, c))
TIMED(Irecv, (void* b, int n, MPI_Datatype t, int from, int tag, MPI_Comm c, MPI_Request* r), (b, n, t, from, tag, c, r))
TIMED(Allreduce, (const void* a, void* b, int n, MPI_Datatype t, MPI_Op o, MPI_Comm c), (a, b, n, t, o, c))
TIMED(Sendrecv, (const void* a, int m, MPI_Datatype s, int to, int i, void* b, int n, MPI_Datatype t, int from, int j,
                 MPI_Comm c, MPI_Status* result), (a, m, s, to, i, b, n, t, from, j, c, result))
TIMED(Cart_create, (MPI_Comm c, int n, const int* d, const int* p, int r, MPI_Comm* made), (c, n, d, p, r, made))
// clang-format on

int MPI_Finalize(void) {
    const double start = now();
    const int status = PMPI_Finalize();
    printf("mpi_seconds %f\n", seconds_in_mpi + now() - start);
    return status;
}
