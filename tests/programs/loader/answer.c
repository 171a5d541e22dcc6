/* A library that passes for an MPI, of no known family. Its one function gives ANSWER. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#ifndef ANSWER
#define ANSWER 1
#endif

__attribute__((noinline)) static const char* where_am_i(void) {
    return __builtin_return_address(0);
}

int PMPI_Comm_size(void) {
    return 0;
}

/* With an argument of -1, it prints the place of its own code as a backtrace would. */
int MPI_Barrier(int request) {
    Dl_info place;
    const char* const here = where_am_i();
    if (request == -1 && dladdr(here, &place) != 0) printf("%s+%td\n", place.dli_sname, here - (char*)place.dli_saddr);
    return ANSWER;
}
