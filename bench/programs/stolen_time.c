// Usage: stolen_time WARM_UP_SECONDS SECONDS
// Spins on the time-stamp counter 20 frames deep, and prints how many microseconds in each second it did not run.
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <x86intrin.h>

// In cycles. A gap beyond the last counts only if another thread ran in it: otherwise it was the hypervisor's.
enum { longest_own_gap = 500, shortest_switch = 5000, longest_interrupt = 750000 };

__attribute__((noinline)) static long switches(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nivcsw;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static double stolen_share(int depth, unsigned long long cycles) {
    if (depth > 1) {
        const volatile double share = stolen_share(depth - 1, cycles);
        return share;
    }
    const unsigned long long start = __rdtsc();
    unsigned long long stolen = 0, last = start;
    long switched = switches();
    while (last - start < cycles) {
        const unsigned long long next = __rdtsc();
        const unsigned long long gap = next - last;
        last = next;
        if (gap <= longest_own_gap) continue;
        const long before = switched;
        if (gap > shortest_switch) switched = switches();
        if (gap <= longest_interrupt || switched != before) stolen += gap;
        last = __rdtsc();
    }
    return (double)stolen / (double)(last - start);
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    // The first spins tell the counter's rate, and take a millisecond at least.
    const double start = now();
    const unsigned long long start_cycles = __rdtsc();
    while (now() - start < atof(argv[1]) || now() - start < 0.001) stolen_share(20, 100000);
    const double rate = (double)(__rdtsc() - start_cycles) / (now() - start);
    printf("%f\n", 1e6 * stolen_share(20, (unsigned long long)(rate * atof(argv[2]))));
    return 0;
}
