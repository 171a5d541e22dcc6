// A library whose constructor calls a traced function, and leaves a thread running in another, as OpenBLAS does.
#include <pthread.h>

static volatile long work;

__attribute__((noipa)) static void early_step(void) {
    ++work;
}

// Its first instructions are shorter than a jump.
__attribute__((noipa, optimize("O0"))) static void early_spin(void) {
    ++work;
}

static void* spin(void* unused) {
    for (;;) early_spin();
    return unused;
}

__attribute__((constructor)) static void start_early(void) {
    pthread_t thread;
    early_step();
    pthread_create(&thread, 0, spin, 0);
}
