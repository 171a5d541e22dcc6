// Spends its time in functions whose names and lines the tests know. -DKERNEL=other renames one of them.
#include <assert.h>
#include <time.h>

#ifndef KERNEL
#define KERNEL kernel
#endif

static volatile long sink;

static inline __attribute__((always_inline)) void innermost(void) {
    for (int i = 0; i < 200000; ++i) sink = sink + 1;  // The hot line.
}

static inline __attribute__((always_inline)) void spin(void) {
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 30; clock() < end;) innermost();  // The calling line.
}

static __attribute__((noinline)) void KERNEL(void) {
    spin();
}

static __attribute__((noinline)) void sum(int count) {
    assert(count > 0);
    spin();
}

static __attribute__((noinline)) void hook(void) {
    sink = 2;
    spin();
}

static __attribute__((noinline)) void late(void) {
    sink = 3;
    spin();
}

struct {
    long version;
    void (*volatile run)(void);
    void (*volatile set_later)(void);
} component = {1, hook, NULL};

// The demangler takes this name for a type.
__attribute__((noinline)) void a(int count) {
    KERNEL();
    sum(count);
    component.run();
    component.set_later = late;
    component.set_later();
    sink = 0;
}

int main(int argc, char** argv) {
    (void)argv;
    a(argc);
    return (int)sink;
}
