// A user's OMPT tool, which counts regions.
#include <omp-tools.h>
#include <stdio.h>

static _Atomic int regions;

static void count_region(void) {
    regions++;
}

static int start(ompt_function_lookup_t lookup, int device, ompt_data_t* data) {
    (void)device, (void)data;
    ((ompt_set_callback_t)lookup("ompt_set_callback"))(ompt_callback_parallel_begin, count_region);
    return 1;
}

static void end(ompt_data_t* data) {
    (void)data;
    printf("%d regions\n", regions);
}

ompt_start_tool_result_t* ompt_start_tool(unsigned version, const char* runtime) {
    (void)version, (void)runtime;
    static ompt_start_tool_result_t tool = {start, end};
    return &tool;
}
