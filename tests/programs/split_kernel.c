/* With split_main.c. An inlined call whose code lies in several ranges, in a unit that is not the first. */
volatile double sink;

static inline __attribute__((always_inline)) void inner(int count) {
    for (int i = 0; i < count; i++) {
        if (__builtin_expect(sink < 0, 0)) sink = -sink * count;
        sink += i * 0.5;
    }
}

static inline __attribute__((always_inline)) void middle(int count) {
    inner(count);
    sink += 1;
}

__attribute__((noinline)) void outer(int count) {
    middle(count); /* the call */
    sink += 2;
}
