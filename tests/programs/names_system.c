// Spends its time in the vDSO, in a PLT stub and in the kernel.
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int before(clock_t end) {
    return clock() < end;
}

int main(void) {
    static char block[1 << 20];
    const int zeros = open("/dev/zero", O_RDONLY);
    long (*volatile absolute)(long) = labs;  // In a program that is not PIE, this is the address of the stub.
    struct timespec now;
    while (before(CLOCKS_PER_SEC / 10))
        for (int i = 0; i < 10000; ++i) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    while (before(3 * CLOCKS_PER_SEC / 10))
        for (int i = 0; i < 100000; ++i) absolute(i);
    while (before(4 * CLOCKS_PER_SEC / 10))
        if (read(zeros, block, sizeof block) < 0) return 1;
    return 0;
}
