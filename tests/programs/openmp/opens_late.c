// Has no OpenMP until it opens the library that its argument names. Prints which of the runtimes' names it can see.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

static void show(void* scope, const char* name) {
    Dl_info place;
    void* address = dlsym(scope, name);
    printf("%s %s\n", name, address != NULL && dladdr(address, &place) ? place.dli_fname : "is missing");
}

int main(int count, char** arguments) {
    void* library = count > 1 ? dlopen(arguments[1], RTLD_LAZY) : NULL;
    if (library == NULL) return 1;
    const char* names[] = {"GOMP_parallel", "GOMP_barrier", "__kmpc_fork_call", "omp_set_lock", "ompt_start_tool"};
    for (int i = 0; i < 5; i++) {
        show(RTLD_DEFAULT, names[i]);
        show(library, names[i]);
    }
    ((void (*)(void))dlsym(library, "run_all"))();
    return 0;
}
