// A library whose one function is called NAME, and, without -DNAME, a program that loads such libraries in turn.
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

#ifdef NAME

static volatile long sink;

__attribute__((noinline)) void NAME(void) {
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (int i = 0; i < 200000; ++i) sink = sink + 1;
}

void run(void) {
    NAME();
    sink = 0;
}

#else

int main(int argc, char** argv) {
    for (int i = 1; i < argc; ++i) {
        void* library = dlopen(argv[i], RTLD_NOW);
        if (library == NULL) return 1;
        void* run = dlsym(library, "run");
        printf("%p\n", run);
        ((void (*)(void))run)();
        dlclose(library);
    }
    return 0;
}

#endif
