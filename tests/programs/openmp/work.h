#include <omp.h>

// A function with a frame of its own that computes for a while.
#define WORK(name)                                               \
    __attribute__((noinline)) static void name(double seconds) { \
        volatile double x = sizeof #name;                        \
        const double end = omp_get_wtime() + seconds;            \
        while (omp_get_wtime() < end)                            \
            for (int i = 0; i < 2000; i++) x *= 1.0000001;       \
        __asm__ volatile("" : : "r"(#name));                     \
    }

// Keeps the caller's frame on the stack.
#define STAY() __asm__ volatile("")
