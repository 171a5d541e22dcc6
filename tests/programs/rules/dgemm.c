// Spends its time in a BLAS kernel, which in OpenBLAS is assembly without unwind rules.
#include <stdlib.h>
#include <time.h>

void dgemm_(const char*, const char*, int*, int*, int*, double*, double*, int*, double*, int*, double*, double*, int*);
volatile int sink;

__attribute__((noinline)) void multiply(double* a, double* b, double* c, int n) {
    double one = 1;
    dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &one, c, &n);
    sink++;
}

int main(void) {
    enum { n = 400 };
    static double a[n * n], b[n * n], c[n * n];
    for (int i = 0; i < n * n; i++) a[i] = b[i] = 1.0 / (i + 1);
    while (clock() < CLOCKS_PER_SEC / 2) multiply(a, b, c, n);
}
