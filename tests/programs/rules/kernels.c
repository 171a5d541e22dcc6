// Calls each function of kernels.S from a caller of its own, whose frame can be left only with the right frame pointer.
#include <time.h>

volatile int size = 16;

#define CALLER(kernel)                                                      \
    void kernel(long rounds);                                               \
    __attribute__((noinline)) void call_##kernel(void) {                    \
        volatile char room[size];                                           \
        for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) { \
            kernel(3000000);                                                \
            room[0] = 0;                                                    \
        }                                                                   \
    }

CALLER(pushes)
CALLER(sp_in_register)
CALLER(sp_on_stack)
CALLER(local_call)
CALLER(computed_jump)
CALLER(two_depths)

void naps(const struct timespec* time);

int main(void) {
    call_pushes();
    call_sp_in_register();
    call_sp_on_stack();
    call_local_call();
    call_computed_jump();
    call_two_depths();
    naps(&(struct timespec){0, 400000000});
    return 0;
}
