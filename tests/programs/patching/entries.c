// Calls each function of entries.S 100 times, and prints a sum of its results.
#include <stdio.h>

#define RUN(name)         \
    do {                  \
        long name(long);  \
        run(#name, name); \
    } while (0)

static void run(const char* name, long (*function)(long)) {
    long sum = 0;
    for (long i = 0; i < 100; ++i) sum += function(i);
    printf("%s %ld\n", name, sum);
}

int main(void) {
    RUN(shape_tiny);
    RUN(shape_rip_relative);
    RUN(shape_early_branch);
    RUN(shape_early_call);
    RUN(shape_early_indirect_call);
    RUN(shape_only_a_jump);
    RUN(shape_early_loop);
    RUN(shape_loop_at_entry);
    RUN(shape_keeps_scratch);
    RUN(refused_short);
    RUN(refused_jumped_into);
    RUN(shape_jumps_aside);
    RUN(refused_table_target);
    RUN(refused_loop_with_call);
    RUN(refused_jrcxz);
    RUN(refused_reads_return_address);
    RUN(refused_jumps_to_reader);
}
