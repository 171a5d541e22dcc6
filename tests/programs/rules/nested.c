// Ordinary functions, for building with their unwind rules in unusual places.
#include <stdlib.h>
#include <time.h>

volatile double sink;

__attribute__((noinline)) void inner(int n) {
    for (int i = 0; i < n; i++) sink += i * 0.5;
}

// It never returns, so its rules cannot be derived: they have to be found.
__attribute__((noinline)) void outer(int n) {
    while (clock() < CLOCKS_PER_SEC / 5) inner(n);
    exit(0);
}

int main(int argc, char** argv) {
    outer(1000000 + argc);
}
