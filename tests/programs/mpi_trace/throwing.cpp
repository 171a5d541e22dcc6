// An error handler that throws through MPI.

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <cstdio>
#include <stdexcept>

namespace {

void throw_error(MPI_Comm* /*comm*/, int* /*code*/, ...) {
    throw std::runtime_error("caught");
}

// Its call lies far below the abandoned one, whose frame is left as it was.
[[gnu::noinline]] void barrier_from_deep_down() {
    volatile char unused[1 << 16];
    unused[0] = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    unused[1] = unused[0];
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    for (int i = 0; i < 5; ++i) {
        try {
            MPI_Send(&i, 1, MPI_INT, 1000, 0, MPI_COMM_WORLD);
        } catch (const std::runtime_error& error) {
            std::printf("%s %d\n", error.what(), i);
        }
        barrier_from_deep_down();
    }
    return MPI_Finalize();
}
