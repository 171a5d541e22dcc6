/* `traced_loops MODE COUNT` makes known numbers of calls. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))

static volatile long ticks, work;

TRACED void step_leaf(void) {
    ++work;
}

TRACED void step_tick(void) {
    ++ticks;
}

TRACED void step_poll(long turn) {
    step_leaf();
    if (turn % 8 == 7) step_tick();
    ++work;
}

TRACED void step_sleep(void) {
    usleep(20000);
    step_leaf();
    ++work;
}

TRACED void step_recurse(long depth) {
    if (depth > 1) step_recurse(depth - 1);
    if (depth == 1) usleep(20000);
    ++work;
}

static void on_alarm(int number) {
    (void)number;
    step_tick();
}

static void call_among_signals(long count) {
    const struct itimerval often = {{0, 100}, {0, 100}}, never = {{0, 0}, {0, 0}};
    step_leaf();
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &often, NULL);
    while (--count > 0) step_leaf();
    setitimer(ITIMER_REAL, &never, NULL);
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const long count = atol(argv[2]);
    if (strcmp(argv[1], "signals") == 0) call_among_signals(count);
    if (strcmp(argv[1], "recurse") == 0) step_recurse(count);
    for (long turn = 0; turn < count; ++turn) {
        if (strcmp(argv[1], "poll") == 0) step_poll(turn);
        if (strcmp(argv[1], "sleep") == 0) step_sleep();
    }
    printf("%ld\n", ticks);
    return 0;
}
