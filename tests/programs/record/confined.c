/* Usage: confined WAY [COMMAND...]
 * Confines itself with seccomp, and then computes, or runs the command.
 *   strict   strict mode
 *   kill     an allow-list that kills, by prctl
 *   errno    an allow-list that only refuses
 *   threads  an allow-list for all threads, by syscall(), while another thread computes and a handler is set
 *   agent    kills for any system call from the agent's own code; then it does much that the agent would step into
 *   starts   as threads, right after many have been made
 *   vfork    as kill, but in the child of a vfork
 *   deny     kills for ptrace alone */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ON(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), RETURN(action)
#define INSTALL(filter, all_threads) install(filter, sizeof(filter) / sizeof *(filter), all_threads)

static volatile sig_atomic_t handled;

OWN_FRAME static void* confined_work(void* unused) {
    for (volatile long i = 0; i < 500000000; ++i) {
    }
    return unused;
}

static void handle(int signal) {
    handled += signal == SIGUSR1 ? 1 : 100;
}

static void install(struct sock_filter* filter, unsigned short length, int all_threads) {
    struct sock_fprog program = {length, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) exit(2);
    if (all_threads ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) != 0
                    : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
        exit(2);
    }
}

static void allow_few(unsigned otherwise, int all_threads) {
    struct sock_filter filter[] = {LOAD(offsetof(struct seccomp_data, nr)), ON(write, SECCOMP_RET_ALLOW),
                                   ON(exit, SECCOMP_RET_ALLOW), ON(exit_group, SECCOMP_RET_ALLOW),
                                   /* A new thread makes these. */
                                   ON(rseq, SECCOMP_RET_ALLOW), ON(set_robust_list, SECCOMP_RET_ALLOW),
                                   ON(rt_sigprocmask, SECCOMP_RET_ALLOW), ON(ppoll, SECCOMP_RET_ALLOW),
                                   RETURN(otherwise)};
    INSTALL(filter, all_threads);
}

static void* compute_for_ever(void* is_running) {
    for (*(volatile int*)is_running = 1;;) confined_work(NULL);
}

static void* sleep_for_ever(void* unused) {
    for (;;) syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    return unused;
}

static void forbid_the_agent(void) {
    FILE* const maps = fopen("/proc/self/maps", "r");
    uintptr_t start = 0, end = 0;
    for (char line[1000]; fgets(line, sizeof line, maps) != NULL;) {
        if (strstr(line, "libmpisample-agent") == NULL || strstr(line, "r-xp") == NULL) continue;
        char* rest = NULL;
        start = strtoul(line, &rest, 16);
        end = strtoul(rest + 1, NULL, 16);
    }
    fclose(maps);
    const unsigned pointer = offsetof(struct seccomp_data, instruction_pointer);
    struct sock_filter filter[] = {LOAD(pointer + 4),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, start >> 32, 0, 4),
                                   LOAD(pointer),
                                   BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, (uint32_t)start, 0, 2),
                                   BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, (uint32_t)end, 1, 0),
                                   RETURN(SECCOMP_RET_KILL_PROCESS),
                                   RETURN(SECCOMP_RET_ALLOW)};
    INSTALL(filter, 0);
}

static void* do_nothing(void* unused) {
    return unused;
}

static void do_much(void) {
    static char room[1 << 16];
    const stack_t stack = {room, 0, sizeof room};
    sigset_t all, pending;
    sigjmp_buf place;
    pthread_t thread;
    sigfillset(&all);
    int failures = sigaltstack(&stack, NULL) + sched_yield() + usleep(1000) + raise(SIGUSR1) + raise(SIGURG);
    failures += pthread_sigmask(SIG_BLOCK, &all, NULL) + raise(SIGURG) + sigpending(&pending);
    if (sigsetjmp(place, 1) == 0) siglongjmp(place, 1);
    failures += pthread_create(&thread, NULL, do_nothing, NULL) + pthread_join(thread, NULL);
    failures += (dlopen("libgomp.so.1", RTLD_NOW) == NULL) + (signal(SIGUSR2, handle) == SIG_ERR);
    if (fork() == 0) execlp("true", "true", NULL);
    failures += (wait(NULL) < 0) + system("true") + (int)syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &all, 8);
    printf("%d failures, %d handled, pending %d\n", failures, handled, sigismember(&pending, SIGURG));
    fflush(stdout);
}

int main(int count, char** arguments) {
    const char* const way = arguments[1];
    signal(SIGUSR1, handle);
    signal(SIGURG, handle);
    spin(0.05);
    if (strcmp(way, "strict") == 0) prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    if (strcmp(way, "kill") == 0) allow_few(SECCOMP_RET_KILL_PROCESS, 0);
    if (strcmp(way, "errno") == 0) allow_few(SECCOMP_RET_ERRNO | 1, 0);
    if (strcmp(way, "threads") == 0) {
        static volatile int is_running;
        pthread_t thread;
        pthread_create(&thread, NULL, compute_for_ever, (void*)&is_running);
        while (!is_running) spin(0.05);
        allow_few(SECCOMP_RET_KILL_PROCESS, 1);
    }
    if (strcmp(way, "starts") == 0) {
        pthread_t thread;
        for (int i = 0; i < 16; ++i) pthread_create(&thread, NULL, sleep_for_ever, NULL);
        allow_few(SECCOMP_RET_KILL_PROCESS, 1);
    }
    if (strcmp(way, "vfork") == 0 && vfork() == 0) {
        allow_few(SECCOMP_RET_KILL_PROCESS, 0);
        _exit(0);
    }
    if (strcmp(way, "agent") == 0) {
        forbid_the_agent();
        do_much();
    }
    if (strcmp(way, "deny") == 0) {
        struct sock_filter filter[] = {LOAD(offsetof(struct seccomp_data, nr)), ON(ptrace, SECCOMP_RET_KILL_PROCESS),
                                       RETURN(SECCOMP_RET_ALLOW)};
        INSTALL(filter, 0);
    }
    if (count > 2) execvp(arguments[2], arguments + 2);
    confined_work(NULL);
    const char* const text = handled == (strcmp(way, "agent") == 0 ? 101 : 0) ? "done\n" : "got signals of no sender\n";
    const int status = write(STDOUT_FILENO, text, strlen(text)) < 0;
    if (strcmp(way, "strict") == 0) syscall(SYS_exit, status);
    return status;
}
