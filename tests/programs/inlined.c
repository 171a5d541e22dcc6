// `partly` is called as often inlined as not, `wholly` only inlined, and `never` is never inlined.

static volatile int sum;

inline __attribute__((always_inline)) void partly(void) {
    sum += 1;
}
extern void partly(void);

inline __attribute__((always_inline)) void wholly(void) {
    sum += 2;
}
extern void wholly(void);

__attribute__((noinline)) void never(void) {
    sum += 3;
}

int main(void) {
    void (*volatile through_pointer)(void) = partly;
    for (int i = 0; i < 10; ++i) {
        partly();
        through_pointer();
        wholly();
        never();
    }
    return 0;
}
