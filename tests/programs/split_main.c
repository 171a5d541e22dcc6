#include <time.h>

void outer(int count);

static inline __attribute__((always_inline)) void repeat(int count) {
    while (clock() < CLOCKS_PER_SEC / 16) outer(count);
}

int main(int argc, char** argv) {
    (void)argv;
    repeat(1000000 + argc);
    return 0;
}
