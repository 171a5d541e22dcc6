/* As a program or a plug-in, prints answer(). With -DCOMPARES also whether its address is the one that dlsym gives. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

// On AArch64, a call through the first argument's register may also pass the address, and is left alone.
int answer(int unused);

int main(void) {
    printf("%d\n", answer(0));
#ifdef COMPARES
    printf("%s\n", (void*)answer == dlsym(RTLD_DEFAULT, "answer") ? "same" : "differs");
#endif
    return 0;
}
