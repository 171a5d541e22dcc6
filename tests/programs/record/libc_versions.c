// Usage: libc_versions names|spawn|children. Shows what depends on the C library's release. It builds with glibc 2.17.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

typedef __typeof__(posix_spawn) Spawn;

#ifdef __x86_64__
Spawn old_spawn, old_spawnp;
__asm__(".symver old_spawn, posix_spawn@GLIBC_2.2.5\n.symver old_spawnp, posix_spawnp@GLIBC_2.2.5");
#endif

static void show_names(void) {
    const char* names[] = {"posix_spawn", "thrd_create", "thrd_sleep", "sem_clockwait", "execveat", "epoll_pwait2"};
    printf("earlier error %d\n", dlerror() != NULL);
    for (size_t i = 0; i < sizeof names / sizeof *names; ++i)
        printf("%s %d\n", names[i], dlsym(RTLD_DEFAULT, names[i]) != NULL);
}

static void start(const char* label, Spawn* spawn, char** words) {
    pid_t child = 0;
    int status = 0;
    const int error = spawn(&child, words[0], NULL, NULL, words, environ);
    if (error == 0) waitpid(child, &status, 0);
    printf("%s: error %d, status %d\n", label, error, WEXITSTATUS(status));
}

// Only the functions from before glibc 2.15 give a file without #! to the shell.
static void spawn_plain_text(void) {
    char* words[] = {"./plain", NULL};
    FILE* file = fopen(words[0], "w");
    if (file == NULL || fputs("exit 7\n", file) < 0 || fclose(file) != 0 || chmod(words[0], 0755) != 0) exit(1);
    start("posix_spawn", posix_spawn, words);
    start("posix_spawnp", posix_spawnp, words);
#ifdef __x86_64__
    start("old posix_spawn", old_spawn, words);
    start("old posix_spawnp", old_spawnp, words);
#endif
}

// Old releases fork for these, and exec by a way of their own.
static void start_children(char* self) {
    char* words[] = {self, "state", NULL};
    char command[4096], line[100];
    snprintf(command, sizeof command, "exec '%s' state", self);
    start("posix_spawn", posix_spawn, words);
    printf("system: %d\n", system(command));
    FILE* pipe = popen(command, "r");
    if (pipe == NULL) exit(1);
    while (fgets(line, sizeof line, pipe) != NULL) fputs(line, stdout);
    printf("popen: %d\n", pclose(pipe));
}

static void show_state(void) {
    sigset_t blocked, pending;
    struct sigaction action;
    spin(0.02);
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    sigaction(SIGURG, NULL, &action);
    printf("blocked %d, pending %d, ignored %d\n", sigismember(&blocked, SIGURG), sigismember(&pending, SIGURG),
           action.sa_handler == SIG_IGN);
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    setvbuf(stdout, NULL, _IONBF, 0);
    if (strcmp(argv[1], "names") == 0) show_names();
    if (strcmp(argv[1], "spawn") == 0) spawn_plain_text();
    if (strcmp(argv[1], "state") == 0) show_state();
    if (strcmp(argv[1], "children") == 0) {
        start_children(argv[0]);
        signal(SIGURG, SIG_IGN);
        sigset_t urgent;
        sigemptyset(&urgent);
        sigaddset(&urgent, SIGURG);
        sigprocmask(SIG_BLOCK, &urgent, NULL);
        start_children(argv[0]);
    }
    return 0;
}
