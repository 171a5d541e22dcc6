#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

// The process's perf events that are mapped with more than so many bytes.
static inline int perf_mappings(unsigned long bytes) {
    FILE* maps = fopen("/proc/self/maps", "re");
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
        char* dash = NULL;
        const unsigned long start = strtoul(line, &dash, 16);
        if (strstr(line, "[perf_event]") != NULL && strtoul(dash + 1, NULL, 16) - start > bytes) ++count;
    }
    fclose(maps);
    return count;
}

// Spins until the agent has given one more thread a ring for copies of its stack. Exits with 3 if it does not.
static OWN_FRAME void await_copies(void) {
    const char* patience = getenv("PATIENCE_SECONDS");
    const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + (patience != NULL ? atof(patience) : 60);
    for (const int before = perf_mappings(4096); perf_mappings(4096) <= before; spin(0.01)) {
        if (seconds_on(CLOCK_THREAD_CPUTIME_ID) > end) exit(3);
    }
}
