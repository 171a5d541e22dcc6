// For AArch64: three functions that run 60, 30 and 10% of 400 million instructions.
#include "record/spin.h"

static inline __attribute__((always_inline)) void run_instructions(long count) {
    __asm__ volatile("1: subs %0, %0, #2; b.ne 1b" : "+r"(count) : : "cc");
}

OWN_FRAME void sixty(void) {
    run_instructions(240000000);
}
OWN_FRAME void thirty(void) {
    run_instructions(120000000);
}
OWN_FRAME void ten(void) {
    run_instructions(40000000);
}
OWN_FRAME void shares(void) {
    sixty();
    thirty();
    ten();
}

int main(void) {
    shares();
    return 0;
}
