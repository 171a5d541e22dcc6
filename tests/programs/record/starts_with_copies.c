// Linked into a program, this holds `main` back until the agent, if there is one, samples by copies of the stack.
#include "copy_rings.h"

__attribute__((constructor)) static void start_with_copies(void) {
    if (perf_mappings(0) != 0) await_copies();
}
