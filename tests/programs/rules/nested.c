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

#ifdef MANY_FUNCTIONS  // A section is compressed only if that makes it smaller.
#define FOUR(F, p) F(p##0) F(p##1) F(p##2) F(p##3)
#define ONE(name)             \
    void name(void) {         \
        sink += sizeof #name; \
    }
FOUR(ONE, a);
FOUR(ONE, bb);
FOUR(ONE, ccc);
FOUR(ONE, dddd);
FOUR(ONE, eeeee);
#endif

int main(int argc, char** argv) {
    outer(1000000 + (argv[argc] == NULL));
}
