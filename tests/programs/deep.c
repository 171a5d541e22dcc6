/* Spins at each depth from 3,000 to 4,000 of a recursion: a small tree, whose stacks are huge when spelled out. */
#include <time.h>

#define FOUR(text) text text text text
int descend(int depth) __asm__(FOUR(FOUR("a_name_as_long_as_a_template")));

__attribute__((noipa)) int descend(int depth) {
    volatile int result = depth;
    if (depth > 3000)
        for (const clock_t end = clock() + CLOCKS_PER_SEC / 700; clock() < end;) continue;
    if (depth < 4000) result += descend(depth + 1);
    return result;
}

int main(void) {
    return descend(0) == 0;
}
