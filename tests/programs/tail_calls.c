// Every function but `kernel` and `main` ends in a jump.

#include <time.h>

static volatile int sink;

__attribute__((noipa)) void kernel(long ticks) {
    for (const clock_t end = clock() + ticks; clock() < end;)
        for (int i = 0; i < 200000; ++i) sink = i;
}

__attribute__((noipa)) void ocean(void) {
    kernel(CLOCKS_PER_SEC / 5);
}

__attribute__((noipa)) void ice(void) {
    kernel(CLOCKS_PER_SEC / 10);
}

int main(void) {
    ocean();
    ice();
    kernel(CLOCKS_PER_SEC / 10);
    return sink < 0;
}
