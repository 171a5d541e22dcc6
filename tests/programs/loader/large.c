/* With -DPLUGIN, a library with 30 MB of code that calls dlsym and MPI. Otherwise it opens that library, and prints how
 * many pages of the process that has touched. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef PLUGIN

int MPI_Barrier(int unused);

int main(void) {
    return MPI_Barrier(0) + (dlsym(NULL, "puts") != NULL);
}

__asm__(".text\n.fill 30000000, 1, 0\n");

#else

static long resident_pages(void) {
    long all = 0, resident = 0;
    FILE* const file = fopen("/proc/self/statm", "r");
    if (file == NULL || fscanf(file, "%ld %ld", &all, &resident) != 2) return -1;
    fclose(file);
    return resident;
}

int main(int count, char** arguments) {
    const long before = resident_pages();
    void* const library = count > 1 ? dlopen(arguments[1], RTLD_LAZY) : NULL;
    if (library == NULL || ((int (*)(void))dlsym(library, "main"))() != 2) return 1;
    printf("%ld\n", resident_pages() - before);
    return 0;
}

#endif
