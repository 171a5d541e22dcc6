/* Spins at each depth from 3,000 to 4,000 of a recursion: a small tree, whose stacks are huge when spelled out. */
#include <time.h>

__attribute__((noipa)) int descend_under_a_name_as_long_as_those_that_templates_get_in_a_real_program(int depth) {
    volatile int result = depth;
    if (depth > 3000)
        for (const clock_t end = clock() + CLOCKS_PER_SEC / 700; clock() < end;) continue;
    if (depth < 4000) result += descend_under_a_name_as_long_as_those_that_templates_get_in_a_real_program(depth + 1);
    return result;
}

int main(void) {
    return descend_under_a_name_as_long_as_those_that_templates_get_in_a_real_program(0) == 0;
}
