// Prints what it was started with, and then computes. It needs only what any C library has.
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#include "spin.h"

int main(int argc, char** argv, char** variables) {
    for (; *variables != NULL; ++variables) {
        if (strncmp(*variables, "_=", 2) != 0) puts(*variables);
    }
    unsigned long page_size = 0;
    for (const unsigned long* entry = (unsigned long*)(variables + 1); entry[0] != AT_NULL; entry += 2) {
        if (entry[0] == AT_PAGESZ) page_size = entry[1];
    }
    printf("pages of %lu and %lu\n", page_size, getauxval(AT_PAGESZ));
    if (strcmp(argv[argc - 1], "compute") == 0) spin(0.5);
    return 0;
}
