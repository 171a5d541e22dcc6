// Many small all-to-alls and a few large ones, all from one wrapper. docs/inside.md tunes it.

#include <mpi.h>
#include <stdlib.h>

enum { largest_block = 1 << 20, steps = 500, sweeps = 2000 };

static void transpose(const char* out, char* in, int block) {
    MPI_Alltoall(out, block, MPI_BYTE, in, block, MPI_BYTE, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char *out = calloc(ranks, largest_block), *in = calloc(ranks, largest_block);
    for (int step = 0; step < steps; ++step) {
        for (int sweep = 0; sweep <= sweeps; ++sweep) transpose(out, in, sweep < sweeps ? 8 : largest_block);
    }
    free(out);
    free(in);
    return MPI_Finalize();
}
