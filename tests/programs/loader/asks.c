/* As a program or a plug-in, prints what MPI_Barrier gives. With -DCOMPARES it also calls it through pointers, and
 * prints all that a program can find out about the function's address. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

int MPI_Barrier(int unused);

#ifdef COMPARES
__attribute__((weak)) int MPI_Session_init(void);

int (*volatile in_data)(int) = MPI_Barrier;
int (*volatile from_constructor)(int);

__attribute__((constructor)) static void keep_address(void) {
    from_constructor = MPI_Barrier;
}

static void compare(void) {
    int (*const looked_up)(int) = (int (*)(int))dlsym(RTLD_DEFAULT, "MPI_Barrier");
    printf("%d %d %d\n", in_data(0), from_constructor(0), looked_up(-1));
    printf("equal %d %d %d\n", in_data == MPI_Barrier, from_constructor == MPI_Barrier, looked_up == MPI_Barrier);
    printf("absent %d %d\n", MPI_Session_init == NULL, dlsym(RTLD_DEFAULT, "MPI_Send") == NULL);
    Dl_info place;
    const ElfW(Sym)* symbol = NULL;
    if (dladdr((void*)looked_up, &place) == 0) return;
    printf("%s in %s %d\n", place.dli_sname, basename(place.dli_fname), place.dli_saddr == (void*)looked_up);
    if (dladdr1((void*)looked_up, &place, (void**)&symbol, RTLD_DL_SYMENT) != 0) printf("size %zu\n", symbol->st_size);
}
#endif

int main(void) {
    printf("%d\n", MPI_Barrier(0));
#ifdef COMPARES
    compare();
#endif
    return 0;
}
