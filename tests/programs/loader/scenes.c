/* Ways of using the dynamic linker beside a real MPI. The first argument names the scene. With -DPLUGIN it is the
 * plug-in that some of them open, and whose path is the second argument. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#ifdef PLUGIN

__attribute__((weak)) int ask_other_thread(void);

__attribute__((constructor)) static void start(void) {
    if (ask_other_thread != NULL) printf("the constructor got %d\n", ask_other_thread());
}

int main(void) {
    int one = 1, sum = 0;
    MPI_Init(NULL, NULL);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return printf("sum %d\n", sum) < 0;
}

#else

static void* reduce(void* sum) {
    const int one = 1;
    MPI_Allreduce(&one, sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return NULL;
}

int ask_other_thread(void) {
    pthread_t thread;
    int sum = 0;
    pthread_create(&thread, NULL, reduce, &sum);
    pthread_join(thread, NULL);
    return sum;
}

int main(int count, char** arguments) {
    int level = 0;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_MULTIPLE, &level);
    if (strcmp(arguments[1], "first_call_during_dlopen") == 0) {
        if (dlopen(arguments[2], RTLD_NOW) == NULL) puts(dlerror());
    } else if (strcmp(arguments[1], "dlerror") == 0) {
        if (dlopen("libnosuch.so", RTLD_NOW) == NULL) MPI_Barrier(MPI_COMM_WORLD);
        const char* const error = dlerror();
        puts(error != NULL ? error : "no error");
    } else {
        for (int turn = 0; turn < 2; ++turn) {
            MPI_Barrier(MPI_COMM_WORLD);
            MPI_Bcast(&level, 1, MPI_INT, 0, MPI_COMM_WORLD);
        }
    }
    return MPI_Finalize();
}

#endif
