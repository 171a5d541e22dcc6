// Usage: touchy NAME [ARGUMENT]. Each does something that a profiler could disturb, and prints what it saw.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static const char* argument;
static volatile sig_atomic_t handled;

static void busy_in_kernel(void) {
    for (int i = 0; i < 20; ++i) getppid();
    for (int i = 0; i < 20000; ++i) __asm__ volatile("");
}

static void waits(void) {
    const int poller = epoll_create1(0);
    const struct timespec pause = {0, 1000};
    int interrupted = 0;
    for (int round = 0; round < 1500; ++round) {
        struct epoll_event event;
        busy_in_kernel();
        interrupted += nanosleep(&pause, NULL) != 0;
        busy_in_kernel();
        interrupted += poll(NULL, 0, round % 50 == 0) != 0;
        interrupted += epoll_wait(poller, &event, 1, round % 50 == 1) != 0;
    }
    printf("interrupted %d\n", interrupted);
}

static void count_signal(int signal) {
    handled += signal > 0;
}

// A read that only a signal ends must not be restarted on our account.
static void alarmed_read(void) {
    int ends[2], interrupted = 0;
    const struct sigaction action = {.sa_handler = count_signal};
    sigaction(SIGALRM, &action, NULL);
    if (pipe(ends) != 0) return;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (char byte; interrupted < 1000;) interrupted += read(ends[0], &byte, 1) < 0 && errno == EINTR;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    printf("interrupted %d\n", interrupted);
}

static void own_sigprof(void) {
    signal(SIGPROF, count_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    spin(0.2);
    printf("about ten: %d\n", handled >= 4 && handled <= 20);
}

static void own_sigurg(void) {
    printf("default: %d\n", signal(SIGURG, count_signal) == SIG_DFL);
    for (int i = 0; i < 10; ++i) {
        spin(0.005);
        raise(SIGURG);
    }
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, &urgent, NULL);
    kill(getpid(), SIGURG);
    spin(0.05);
    const struct timespec at_once = {0, 0};
    const int first = sigtimedwait(&urgent, NULL, &at_once);
    printf("handled %d, then pending %d and %d\n", handled, first, sigtimedwait(&urgent, NULL, &at_once));
}

static char own_stack[16384];

static void on_own_stack(int signal) {
    const char* here = (const char*)&signal;
    handled += here >= own_stack && here < own_stack + sizeof own_stack;
    spin(0.002);
}

static void signal_stack(void) {
    stack_t seen;
    sigaltstack(NULL, &seen);
    printf("none at first: %d\n", seen.ss_flags == SS_DISABLE);
    sigaltstack(&(stack_t){own_stack, 0, sizeof own_stack}, NULL);
    struct sigaction action = {.sa_handler = on_own_stack, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    for (int i = 0; i < 20; ++i) {
        spin(0.002);
        raise(SIGUSR1);
    }
    sigaction(SIGUSR1, NULL, &action);
    int masked = 0; /* Not sigisemptyset: glibc 2.31 leaves rubbish behind the kernel's 64 bits. */
    for (int signal = 1; signal < NSIG; ++signal) masked += sigismember(&action.sa_mask, signal) == 1;
    printf("on it %d times, %d signals masked\n", handled, masked);
    sigaltstack(&(stack_t){own_stack, 0, 2048}, NULL);
    spin(0.02);
    sigaltstack(&(stack_t){NULL, SS_DISABLE, 0}, &seen);
    spin(0.02);
    printf("last size %zu\n", seen.ss_size);
}

static void deep_handler(int signal) {
    char used[1 << 20];
    memset(used, signal, sizeof used);
    __asm__ volatile("" : : "r"(used) : "memory");
    spin(0.01);
    ++handled;
}

// A signal stack that gets no signal of the program's must stay untouched, as it may be shared or long freed.
static void idle_signal_stack(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = deep_handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    sigaltstack(&(stack_t){own_stack, 0, sizeof own_stack}, NULL);
    spin(0.05);
    int touched = 0;
    for (size_t i = 0; i < sizeof own_stack; ++i) touched += own_stack[i] != 0;
    printf("handled %d, touched %d, mine %d\n", handled, touched, signal(SIGUSR1, SIG_DFL) == deep_handler);
}

static void* fill_small_stack(void* unused) {
    char used[8000];
    memset(used, 1, sizeof used);
    __asm__ volatile("" : : "r"(used) : "memory");
    spin(0.01);
    return unused;
}

static void* show_mask_and_stack(void* unused) {
    sigset_t mask;
    void* frames[16];
    spin(0.03);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("blocked %d, %d frames\n", sigismember(&mask, SIGURG), backtrace(frames, 16));
    return unused;
}

static void* wait_for_cancel(void* unused) {
    for (;;) {
        busy_in_kernel();
        usleep(10);
    }
    return unused;
}

static void threads(void) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 16384);
    spin(0.001);  // Binds clock_gettime, for which the small stack has no room.
    pthread_t thread;
    for (int i = 0; i < 10; ++i) {
        void* result;
        pthread_create(&thread, &small, fill_small_stack, NULL);
        pthread_join(thread, NULL);
        pthread_create(&thread, NULL, wait_for_cancel, NULL);
        usleep(2000);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        printf("cancelled %d\n", result == PTHREAD_CANCELED);
    }
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    pthread_create(&thread, NULL, show_mask_and_stack, NULL);
    pthread_join(thread, NULL);
    printf("pending %d\n", sigtimedwait(&all, NULL, &(struct timespec){0, 1000000}));
}

static void descriptors(void) {
    spin(0.02);
    DIR* folder = opendir("/proc/self/fd");
    for (const struct dirent* entry; (entry = readdir(folder)) != NULL;) printf("%s ", entry->d_name);
    closedir(folder);
    for (int fd = 3; fd < 1100; ++fd) close(fd);
    for (int i = 0; i < 700; ++i) open("/dev/null", O_RDONLY);
    spin(0.05);
    printf("next %d\n", open("/dev/null", O_RDONLY));
}

static void children(void) {
    char* const words[] = {"sh", "-c", "exit 3", NULL};
    for (int i = 0; i < 8; ++i) {
        int status = 0;
        pid_t child;
        spin(0.002);
        printf("%d ", system("exit $((2 + $#)) # it's $0"));
        if (vfork() == 0) {
            execv("/bin/sh", words);
            _exit(127);
        }
        wait(&status);
        printf("%d ", status);
        posix_spawnp(&child, "sh", NULL, NULL, words, environ);
        wait(&status);
        printf("%d %d\n", status, wait(NULL));
    }
    setenv("LD_PRELOAD", "libm.so.6", 1);
    char line[256];
    FILE* shell =
        popen("echo \"$0 $LD_PRELOAD\"; grep -c -m1 libm.so /proc/self/maps; env | grep -c MPISAMPLE_INT", "r");
    while (fgets(line, sizeof line, shell) != NULL) fputs(line, stdout);
    printf("%d\n", pclose(shell));
    fflush(stdout);
    execle("/usr/bin/env", "env", NULL, (char*[]){"ONLY=this", NULL});
}

static void* open_and_close(void* unused) {
    for (int i = 0; i < 300; ++i) {
        void* library = dlopen(argument, RTLD_NOW);
        ((void (*)(double))dlsym(library, "plugin_work"))(0.00001);
        dlclose(library);
    }
    return unused;
}

static void libraries(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, open_and_close, NULL);
    open_and_close(NULL);
    pthread_join(thread, NULL);
    dlopen("no such library", RTLD_NOW);
    usleep(1);
    printf("%s\n", dlerror());
}

static jmp_buf landing;

OWN_FRAME static void jump_from(int levels) {
    if (levels == 0) longjmp(landing, 1);
    if (levels > 0) jump_from(levels - 1);
}

static void jumps(void) {
    static int count;
    errno = EDOM;
    setjmp(landing);
    if (++count < 1000000) jump_from(count % 8);
    printf("%d jumps, errno %d\n", count, errno);
}

static sigjmp_buf recovery;

static void recover(int signal) {
    siglongjmp(recovery, signal);
}

static void fault_and_recover(void) {
    char outer_stack[65536];
    sigaltstack(&(stack_t){outer_stack, 0, sizeof outer_stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_ONSTACK}, NULL);
    for (handled = 0; handled < 5000; ++handled) {
        if (sigsetjmp(recovery, 1) == 0) *(volatile char*)"constant" = 0;
    }
    printf("recovered %d times\n", handled);
}

int main(int argc, char** argv) {
#define HABIT(name) \
    { #name, name }
    static const struct {
        const char* name;
        void (*run)(void);
    } habits[] = {HABIT(waits),        HABIT(alarmed_read), HABIT(own_sigprof),       HABIT(own_sigurg),
                  HABIT(signal_stack), HABIT(threads),      HABIT(descriptors),       HABIT(children),
                  HABIT(libraries),    HABIT(jumps),        HABIT(fault_and_recover), HABIT(idle_signal_stack)};
    argument = argv[argc - 1];
    for (size_t i = 0; argc > 1 && i < sizeof habits / sizeof *habits; ++i) {
        if (strcmp(argv[1], habits[i].name) != 0) continue;
        spin(0.04);  // By then the thread has its perf event, so the habit meets the full rate from its start.
        habits[i].run();
        return 0;
    }
    return 2;
}
