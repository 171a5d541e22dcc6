// Usage: split SECONDS
// Three functions take turns for 6, 3 and 1 ms. Prints the share of the CPU time that each had, in percent.
#include <stdio.h>
#include <stdlib.h>

#include "../../tests/programs/record/spin.h"

OWN_FRAME void sixty(void) {
    spin(0.006);
}
OWN_FRAME void thirty(void) {
    spin(0.003);
}
OWN_FRAME void ten(void) {
    spin(0.001);
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    void (*const parts[])(void) = {sixty, thirty, ten};
    double spent[3] = {0}, now = 0;
    for (int turn = 0; now < atof(argv[1]); turn = (turn + 1) % 3) {
        parts[turn]();
        const double before = now;
        now = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        spent[turn] += now - before;
    }
    printf("%f %f %f\n", 100 * spent[0] / now, 100 * spent[1] / now, 100 * spent[2] / now);
    return 0;
}
