// Begins a region, and later a pause, each while the thread is sampled by copies of its stack.
#include <mpisample.h>

#include "copy_rings.h"

OWN_FRAME void before(void) {
    spin(0.1);
}
OWN_FRAME void within(void) {
    spin(0.1);
}
OWN_FRAME void after(void) {
    spin(0.1);
}
OWN_FRAME void while_paused(void) {
    spin(0.1);
}

int main(void) {
    await_copies();
    before();
    mpisample_region_begin("late");
    within();
    mpisample_region_end("late");
    await_copies();
    after();
    mpisample_pause();
    while_paused();
    mpisample_resume();
    return 0;
}
