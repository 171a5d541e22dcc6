// Opens a library in a namespace of its own.
#define _GNU_SOURCE
#include <dlfcn.h>

int main(void) {
    return dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW) == 0;
}
