// Usage: slow MODE [fixed]. Each mode has one fault within its ranks, and `fixed` mends it as the finding advises.
// The work is counted and not timed, so that a fix makes the run shorter.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, is_fixed;
static volatile double sink;

/// About a nanosecond for each step. Each needs the one before, so this is no loop for vectors.
__attribute__((always_inline)) static inline void work(long steps) {
    unsigned long value = 1;
    for (long i = 0; i < steps; ++i) {
        value = value * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

__attribute__((noipa)) static void fill(char* memory, size_t size) {
    memset(memory, 1, size);
}

__attribute__((noipa)) void use_temporary(void) {
    char* memory = malloc(40 << 20);
    fill(memory, 40 << 20);
    free(memory);
}

__attribute__((noipa)) void set_up(void) {
    static char* memory;
    memory = malloc(1500 << 20);
    fill(memory, 1500 << 20);
}

__attribute__((noipa)) void ask_for_parent(void) {
    for (int i = 0; i < (is_fixed ? 1 : 150000); ++i) sink = getppid();
}

__attribute__((noipa)) void write_log(void) {
    FILE* log = fopen("log.txt", "a");
    if (!is_fixed) setvbuf(log, NULL, _IONBF, 0);
    for (int i = 0; i < 30000; ++i) fputs("step\n", log);
    fclose(log);
}

__attribute__((noipa)) void remember_step(void) {
    static char* last;
    if (is_fixed) free(last);
    last = malloc(8 << 20);
    fill(last, 8 << 20);
}

__attribute__((noipa)) void triangle(void) {
#pragma omp parallel for schedule(runtime)
    for (int row = 0; row < 200; ++row) work(2000L * row);
}

__attribute__((noipa)) void assemble(void) {
#pragma omp parallel for if (is_fixed)
    for (int part = 0; part < 2 * is_fixed; ++part) work(15000000);
    if (!is_fixed) work(30000000);
}

__attribute__((noipa)) void solve(void) {
#pragma omp parallel for
    for (int part = 0; part < 2; ++part) work(10000000);
}

__attribute__((noipa)) void tiny_loops(void) {
    for (int i = 0; i < 20000; ++i) {
        if (is_fixed) {
            work(200);
            continue;
        }
#pragma omp parallel for
        for (int part = 0; part < 2; ++part) work(100);
    }
}

/// With the BLAS that the dynamic linker finds, or that LD_PRELOAD names.
__attribute__((noipa)) void multiply(int times) {
    enum { order = 300 };
    static double a[order * order], c[order * order];
    static void (*dgemm)(const char*, const char*, const int*, const int*, const int*, const double*, const double*,
                         const int*, const double*, const int*, const double*, double*, const int*);
    if (dgemm == NULL && dlopen("libblas.so.3", RTLD_NOW | RTLD_GLOBAL))
        *(void**)&dgemm = dlsym(RTLD_DEFAULT, "dgemm_");
    const int n = order;
    const double one = 1;
    for (int i = 0; i < n * n; ++i) a[i] = i % 7 + 1;
    for (int i = 0; i < times; ++i) dgemm("N", "N", &n, &n, &n, &one, a, &n, a, &n, &one, c, &n);
}

__attribute__((noipa)) void scale(float* restrict out, const float* restrict in, int count) {
    for (int i = 0; i < count; ++i) out[i] = in[i] * in[i] * 0.5F + in[i] / 3 + 1;
}

/// Each element needs the one before.
__attribute__((noipa)) void substitute(float* out, const float* in, int count) {
    for (int i = 1; i < count; ++i) out[i] = in[i] - 0.25F * out[i - 1];
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char* const mode = argv[1];
    is_fixed = argc > 2;
    static float in[2000], out[2000];
    if (strcmp(mode, "first-touch") == 0) set_up();
    for (int step = 0; step < 40; ++step) {
        if (strcmp(mode, "faults") == 0) use_temporary(), work(5000000);
        if (strcmp(mode, "calls") == 0) ask_for_parent(), work(10000000);
        if (strcmp(mode, "io") == 0) rank == 0 ? write_log() : (void)0, work(10000000);
        if (strcmp(mode, "leak") == 0) remember_step(), usleep(70000);
        if (strcmp(mode, "uneven") == 0) triangle();
        if (strcmp(mode, "serial") == 0) assemble(), solve();
        if (strcmp(mode, "tiny") == 0) tiny_loops(), work(5000000);
        if (strcmp(mode, "blas") == 0) multiply(1);
        if (strcmp(mode, "much-blas") == 0) multiply(10);
        if (strcmp(mode, "work") == 0) work(25000000);
        for (int i = 0; strcmp(mode, "scalar") == 0 && i < 10000; ++i) scale(out, in, 2000);
        for (int i = 0; strcmp(mode, "recurrence") == 0 && i < 2000; ++i) substitute(out, in, 2000);
        if (strcmp(mode, "churn") == 0) use_temporary();
        if (strcmp(mode, "sleep") == 0) step == 0 ? solve() : (void)usleep(20000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (strcmp(mode, "churn") == 0) fill(malloc(120 << 20), 120 << 20);
    return MPI_Finalize();
}
