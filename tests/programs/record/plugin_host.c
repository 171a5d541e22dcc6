// Usage: plugin_host LIBRARY... Opens, runs and closes each in turn, several times, and prints where it lay.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
    for (int round = 0; round < 5; ++round) {
        for (int i = 1; i < argc; ++i) {
            void* library = dlopen(argv[i], RTLD_NOW);
            void (*work)(double) = (void (*)(double))dlsym(library, "plugin_work");
            printf("%p\n", (void*)work);
            work(0.02 * i);
            dlclose(library);
        }
    }
    return 0;
}
