// Waits in many ways while a child sends it SIGURG all the time, and prints how each wait ended.
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

#include "spin.h"

#define TRY(call)                                                                                                     \
    do {                                                                                                              \
        const double start = seconds_on(CLOCK_MONOTONIC);                                                             \
        errno = 0;                                                                                                    \
        const int result = (int)(call), error = errno;                                                                \
        printf("%s: %d, errno %d, in full %d\n", #call, result, error, seconds_on(CLOCK_MONOTONIC) - start >= 0.049); \
    } while (0)

static void work(int signal) {
    spin(0.02 + 0 * signal);
}

static struct timespec soon(void) {
    const double time = seconds_on(CLOCK_REALTIME) + 0.06;
    return (struct timespec){(time_t)time, (long)((time - (double)(time_t)time) * 1e9)};
}

int main(void) {
    const pid_t self = getpid();
    if (fork() == 0) {
        while (getppid() == self && kill(self, SIGURG) == 0) usleep(3000);
        _exit(0);
    }
    const struct timespec time = {0, 50000000};
    struct timespec deadline;
    struct epoll_event event;
    sigset_t none;
    sigemptyset(&none);
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    TRY(poll(NULL, 0, 50));
    TRY(ppoll(NULL, 0, &time, &none));
    TRY(select(0, NULL, NULL, NULL, &(struct timeval){0, 50000}));
    TRY(pselect(0, NULL, NULL, NULL, &time, NULL));
    TRY(epoll_wait(epoll_create1(0), &event, 1, 50));
    TRY(nanosleep(&time, NULL));
    TRY(clock_nanosleep(CLOCK_MONOTONIC, 0, &time, NULL));
    TRY((deadline = soon(), clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL)));
    TRY((deadline = soon(), sem_timedwait(&semaphore, &deadline)));
    TRY(thrd_sleep(&time, NULL));
    TRY(usleep(50000));
    TRY(sleep(1));
    TRY(sigtimedwait(&none, NULL, &time));

    // A handler of the program's still ends a wait, even if a sample has waited for its return.
    struct sigaction action = {.sa_handler = work};
    sigfillset(&action.sa_mask);
    sigaction(SIGALRM, &action, NULL);
    sigset_t alarm_only = none;
    sigaddset(&alarm_only, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm_only, NULL);
    TRY((ualarm(60000, 0), sigsuspend(&none)));
    sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
    TRY((ualarm(60000, 500000), pause()));
    ualarm(0, 0);
    return 0;
}
