/* As a program or a plug-in, prints answer(). With -DCOMPARES also whether its address is the one that dlsym gives. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int answer(void);

int main(void) {
    printf("%d\n", answer());
#ifdef COMPARES
    printf("%s\n", (void*)answer == dlsym(RTLD_DEFAULT, "answer") ? "same" : "differs");
#endif
    return 0;
}
