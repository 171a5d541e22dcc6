// Usage: signal_ways handlers|masks|pending. Tries libc's ways of handling and blocking signals, and prints what it
// sees.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

struct bsd_action {
    sighandler_t handler;
    int mask, flags;
};
struct kernel_action {
    sighandler_t handler;
    unsigned long flags, restorer, mask;
};
int old_sigvec(int, const struct bsd_action*, struct bsd_action*);
#ifdef __aarch64__
__asm__(".symver old_sigvec, sigvec@GLIBC_2.17");
#else
__asm__(".symver old_sigvec, sigvec@GLIBC_2.2.5");
#endif
sighandler_t bsd_signal(int, sighandler_t);
int __sigaction(int, const struct sigaction*, struct sigaction*);

static volatile sig_atomic_t handled;
static sigset_t urgent, none;

static void count(int signal) {
    handled += signal > 0;
}

static void show(const char* way, int signal, long result) {
    spin(0.012);
    struct sigaction action;
    sigset_t mask;
    sigaction(signal, NULL, &action);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("%s: %ld, ours %d, flags %x, masks %lx %lx, handled %d\n", way, result == (long)count ? 99 : result,
           action.sa_handler == count, action.sa_flags, action.sa_mask.__val[0], mask.__val[0], handled);
}
#define TRY(call) show(#call, number, (long)(call))

static void handlers(int number) {
    TRY(sigset(number, count));
    TRY(raise(number));
    TRY(sigset(number, SIG_HOLD));
    TRY(sigset(number, count));
    TRY(sigignore(number));
    TRY(bsd_signal(number, count));
    TRY(siginterrupt(number, 1));
    TRY(ssignal(number, count));
    TRY(sysv_signal(number, count));
    TRY(raise(number));
    struct bsd_action old;
    TRY(old_sigvec(number, &(struct bsd_action){count, 3, 1}, NULL));
    TRY(old_sigvec(number, NULL, &old) + (old.handler == count) + 10 * old.flags + 100 * old.mask);
    TRY(__sigaction(number, &(struct sigaction){.sa_handler = count}, NULL));
    struct kernel_action raw;
    TRY(syscall(SYS_rt_sigaction, number, NULL, &raw, 8) + (raw.handler == count));
    raw.handler = count;
    TRY(syscall(SYS_rt_sigaction, number, &raw, NULL, 8));
    TRY(syscall(SYS_rt_sigaction, number, 8, NULL, 8));
    TRY(raise(number));
    TRY(signal(SIGKILL, count));
    TRY(dlsym(RTLD_DEFAULT, "sigvec") != NULL);
}

static void block_and_return(int signal) {
    sighold(SIGURG + 0 * signal);  // NOLINT(bugprone-signal-handler)
}

static void* is_blocked(void* unused) {
    return siggetmask() & sigmask(SIGURG) ? (void*)1 : unused;
}

static long blocked_in_thread(const sigset_t* mask) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
#if __GLIBC_PREREQ(2, 32)
    if (mask != NULL) pthread_attr_setsigmask_np(&attributes, mask);
#endif
    pthread_t thread;
    void* result;
    pthread_create(&thread, &attributes, is_blocked, NULL);
    pthread_join(thread, &result);
    return (long)result;
}

static int unblock_in_vfork(void) {
    if (vfork() == 0) _exit(sigrelse(SIGURG));
    return wait(NULL) > 0;
}

static void masks(int number) {
    signal(number, count);
    signal(SIGUSR1, block_and_return);
    TRY(raise(SIGUSR1));
    TRY(sighold(number));
    TRY(sigrelse(number));
    TRY(sigblock(sigmask(number)));
    TRY(blocked_in_thread(&none) + 10 * blocked_in_thread(NULL));
    TRY(unblock_in_vfork());
    unsigned long raw;
    TRY(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &raw, 8) + raw);
    TRY(sigsetmask(0));
    TRY(blocked_in_thread(&urgent));
    for (volatile int blocked = 0; blocked < 2; ++blocked) {
        sigjmp_buf place;
        ucontext_t context;
        volatile int rounds = 0;
        sigprocmask(SIG_SETMASK, blocked ? &urgent : &none, NULL);
        if (sigsetjmp(place, 1) == 0) {
            sigprocmask(SIG_SETMASK, blocked ? &none : &urgent, NULL);
            siglongjmp(place, 1);
        }
        show("siglongjmp", number, blocked);
        getcontext(&context);
        if (rounds++ == 0) {
            sigprocmask(SIG_SETMASK, blocked ? &none : &urgent, NULL);
            setcontext(&context);
        }
        show("setcontext", number, blocked);
    }
    // Each wait lets in a signal that comes while it sleeps, or was there before.
    for (int way = 0; way < 5; ++way) {
        sigrelse(number);
        sighold(number);
        struct epoll_event event;
        if (fork() == 0) {
            usleep(30000);
            _exit(kill(getppid(), number));
        }
        if (way == 0) TRY(sigsuspend(&none));
        if (way == 1) TRY(sigpause(number));
        if (way == 2) TRY(ppoll(NULL, 0, NULL, &none));
        if (way == 3) TRY(pselect(0, NULL, NULL, NULL, NULL, &none));
        if (way == 4) TRY(epoll_pwait(epoll_create1(0), &event, 1, -1, &none));
        wait(NULL);
    }
}

static void look_for_pending(int number) {
    sigset_t set;
    spin(0.03);
    sigpending(&set);
    printf("pending %d\n", sigismember(&set, SIGURG));
    spin(0.03);
    TRY(sigtimedwait(&urgent, NULL, &(struct timespec){0, 0}));
}

static void pending(int number) {
    struct sigaction action = {.sa_handler = look_for_pending};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    sighold(number);
    look_for_pending(number);
    const int fd = signalfd(-1, &urgent, SFD_NONBLOCK);
    struct signalfd_siginfo info;
    ucontext_t context;
    getcontext(&context);
    spin(0.03);
    TRY(read(fd, &info, sizeof info));
    TRY(raise(number));
    TRY(read(fd, &info, sizeof info));
}

int main(int argc, char** argv) {
    sigaddset(&urgent, SIGURG);
    if (strcmp(argv[argc - 1], "handlers") == 0) {
        handlers(SIGURG);
        handlers(SIGUSR1);
    }
    if (strcmp(argv[argc - 1], "masks") == 0) masks(SIGURG);
    if (strcmp(argv[argc - 1], "pending") == 0) pending(SIGURG);
    return 0;
}
