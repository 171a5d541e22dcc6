// Usage: starts WAY PROGRAM [ARGUMENT...]. Starts a program, which has to be in the working directory.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int is_over, surprises;

static void* expect_lowest_descriptor(void* unused) {
    const int lowest = dup(STDOUT_FILENO);
    for (close(lowest); !is_over;) {
        const int fd = dup(STDOUT_FILENO);
        surprises += fd != lowest;
        close(fd);
    }
    return unused;
}

static int spawn(char** words) {
    pid_t child;
    int status = 1;
    if (posix_spawnp(&child, words[0], NULL, NULL, words, environ) == 0) waitpid(child, &status, 0);
    return status;
}

int main(int argc, char** argv) {
    if (argc < 3) return 2;
    const char* way = argv[1];
    char** words = argv + 2;
    if (strcmp(way, "fexecve") == 0) fexecve(open(words[0], O_PATH), words, environ);
#if __GLIBC_PREREQ(2, 34)
    if (strcmp(way, "execveat") == 0) execveat(open(".", O_PATH), words[0], words, environ, 0);
#else
    if (strcmp(way, "execveat") == 0) way = "raw_execveat";
#endif
    if (strcmp(way, "raw_execveat") == 0) syscall(SYS_execveat, open(".", O_PATH), words[0], words, environ, 0);
    if (strcmp(way, "raw_execve") == 0) {
        const int refuses =
            syscall(SYS_execve, 8L, words, environ) == -1 && syscall(SYS_execve, *words, words, 8L) == -1;
        if (refuses) syscall(SYS_execve, words[0], words, environ);
    }
    if (strcmp(way, "system") == 0) return system(words[0]) != 0;
    if (strcmp(way, "spawn") == 0) return spawn(words) != 0;
    if (strcmp(way, "beside_a_thread") != 0) return 2;

    pthread_t thread;
    pthread_create(&thread, NULL, expect_lowest_descriptor, NULL);
    usleep(100000);
    surprises = 0;
    int failures = 0;
    for (int i = 0; i < 30; ++i) failures += spawn(words) != 0 || system(words[0]) != 0;
    is_over = 1;
    pthread_join(thread, NULL);
    printf("%d surprises, %d failures, other children %d\n", surprises, failures, waitpid(-1, NULL, __WALL));
    return 0;
}
