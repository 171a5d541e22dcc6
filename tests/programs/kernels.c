// Functions of one loop each, which compilers vectorise or do not. The comment of each gives the bits of its elements.

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { count = 4096 };
#define KERNEL __attribute__((noinline))

double a[count], b[count], c[count];
float x[count], y[count];
int order[count], sums[count];

KERNEL void triad(int n) {
    for (int i = 0; i < n; ++i) a[i] = b[i] + 3 * c[i];  // 64
}

KERNEL void polynomial(int n) {
    for (int i = 0; i < n; ++i) x[i] = ((y[i] * 2 + 3) * y[i] + 4) * y[i] + 5;  // 32
}

KERNEL void quotient(int n) {
    for (int i = 0; i < n; ++i) a[i] = b[i] / (c[i] + 2);  // 64
}

KERNEL void recurrence(int n) {
    for (int i = 1; i < n; ++i) a[i] = fabs(a[i - 1]) * 0.5 - b[i];  // 64
}

KERNEL void integers(int n) {
    for (int i = 0; i < n; ++i) sums[i] += order[i] + 7;  // 32
}

KERNEL void any_bits(int n) {
    int bits = 0;
    for (int i = 0; i < n; ++i) bits |= order[i];  // 32
    sums[0] = bits;
}

KERNEL void scatter(int n) {
    for (int i = 0; i < n; ++i) a[order[i]] += b[i] * 2;  // 64
}

KERNEL void sines(int n) {
    for (int i = 0; i < n; ++i) a[i] = sin(b[i]);  // 64
}

int main(int argc, char** argv) {
    void (*const kernels[])(int) = {triad, polynomial, quotient, recurrence, integers, any_bits, scatter, sines};
    for (int i = 0; i < count; ++i) b[i] = c[i] = y[i] = (float)(order[i] = i * 7 % count);
    for (size_t kernel = 0; kernel < sizeof kernels / sizeof *kernels; ++kernel) {
        // By the CPU's clock, so that each has its samples on a busy machine too.
        for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC * strtod(argv[1], NULL);)
            for (int round = 0; round < 100; ++round) kernels[kernel](count + 2 - argc);
    }
}
