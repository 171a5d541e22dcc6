// Usage: small_stacks WAY. Starts programs and runs handlers where there is little stack, or counts on having much.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static char* const words[] = {"sh", "-c", "echo $V19999", NULL};

static void start_by_vfork(void) {
    if (vfork() == 0) {
        execvp("sh", words);
        _exit(127);
    }
    wait(NULL);
}

static void* start_in_all_ways(void* unused) {
    pid_t child;
    if (system(words[2]) != 0 || pclose(popen(words[2], "w")) != 0) _exit(1);
    posix_spawnp(&child, "sh", NULL, NULL, words, environ);
    wait(NULL);
    start_by_vfork();
    execl("/bin/sh", "sh", "-c", words[2], NULL);
    return unused;
}

static void start_from_handler(int signal) {
    start_in_all_ways(&signal);
}

static void use_much(int signal) {
    volatile char used[2 << 20];
    for (int i = sizeof used - 1; i >= 0; i -= 512) used[i] = (char)signal;
    puts("had room");
}

static void raise_two(void) {
    raise(SIGUSR1);
    raise(SIGURG);
}

static long mapped_pages(void) {
    long pages = 0;
    FILE* file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%ld", &pages) != 1) _exit(1);
    fclose(file);
    return pages;
}

int main(int argc, char** argv) {
    static char texts[20000][12];
    static char* variables[20001];
    for (int i = 0; i < 20000; ++i) sprintf(variables[i] = texts[i], "V%d=1", i);
    environ = variables;
    const char* way = argv[argc - 1];
    if (strcmp(way, "thread") == 0) {
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 16384);
        pthread_t thread;
        pthread_create(&thread, &small, start_in_all_ways, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(way, "handler") == 0) {
        const size_t guard = 1 << 20, size = 12288;
        char* memory = mmap(NULL, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(memory + guard, size, PROT_READ | PROT_WRITE);
        sigaltstack(&(stack_t){memory + guard, 0, size}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = start_from_handler, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGUSR1);
    } else if (strcmp(way, "coroutine") == 0) {
        static ucontext_t outer, inner;
        const struct sigaction action = {.sa_handler = use_much, .sa_flags = SA_ONSTACK};
        sigaction(SIGUSR1, &action, NULL);
        sigaction(SIGURG, &action, NULL);
        getcontext(&inner);
        inner.uc_stack = (stack_t){malloc(8 << 20), 0, 8 << 20};
        inner.uc_link = &outer;
        makecontext(&inner, raise_two, 0);
        swapcontext(&outer, &inner);
    } else if (strcmp(way, "vforks") == 0) {
        mapped_pages();
        start_by_vfork();
        const long before = mapped_pages();
        for (int i = 0; i < 5; ++i) start_by_vfork();
        printf("grew by %ld\n", mapped_pages() - before);
    }
    return 0;
}
