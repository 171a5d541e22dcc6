// Ways of using MPI that a profile or a trace could miss. The first argument names the scene.

#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static int spawn(char* program) {
    MPI_Comm others;
    char* arguments[] = {"spawn", NULL};
    MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&others);
    if (others == MPI_COMM_NULL) {
        MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
    }
    MPI_Comm_disconnect(&others);
    return MPI_Finalize();
}

static int by_handle(const char* library) {
    void* mpi = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
    int (*init)(int*, char***) = (int (*)(int*, char***))dlsym(mpi, "MPI_Init");
    int (*finalize)(void) = (int (*)(void))dlsym(mpi, "MPI_Finalize");
    init(NULL, NULL);
    return finalize();
}

static int many_messages(int count) {
    int out = 1, in = 0;
    MPI_Init(NULL, NULL);
    for (int i = 0; i < count; ++i) {
        MPI_Sendrecv(&out, 1, MPI_INT, 0, i % 1000, &in, 1, MPI_INT, 0, i % 1000, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}

int main(int argc, char** argv) {
    if (argc == 2 && strcmp(argv[1], "spawn") == 0) return spawn(argv[0]);
    if (argc == 3 && strcmp(argv[1], "handle") == 0) return by_handle(argv[2]);
    if (argc == 3 && strcmp(argv[1], "messages") == 0) return many_messages(atoi(argv[2]));
    return 2;
}
