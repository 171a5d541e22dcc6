/* Usage: loader dlsym | loader load LIBRARY | loader start PROGRAM [ARG...]
 * Prints the microseconds of wall time that one of these takes. With -DPLUGIN it is a library with 30 MB of code. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef PLUGIN

int MPI_Barrier(int communicator);

int work(void) {
    return MPI_Barrier(0) + (dlsym(RTLD_DEFAULT, "puts") != NULL);
}

__asm__(".text\n.fill 30000000, 1, 0\n");

#else

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int look_up(char** unused) {
    (void)unused;
    return dlsym(RTLD_DEFAULT, "puts") != NULL;
}

static int load(char** path) {
    void* const library = dlopen(*path, RTLD_LAZY);
    return library != NULL && dlsym(library, "work") != NULL && dlclose(library) == 0;
}

static int start(char** command) {
    int status = 1;
    if (fork() == 0) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        execvp(command[0], command);
        _exit(1);
    }
    return wait(&status) > 0 && status == 0;
}

int main(int count, char** arguments) {
    if (count < 2) return 2;
    const int is_lookup = strcmp(arguments[1], "dlsym") == 0, turns = is_lookup ? 2000000 : 100;
    int (*const step)(char**) = is_lookup ? look_up : strcmp(arguments[1], "load") == 0 ? load : start;
    const double begin = now_us();
    for (int turn = 0; turn < turns; ++turn) {
        if (!step(arguments + 2)) return 1;
    }
    printf("%f\n", (now_us() - begin) / turns);
    return 0;
}

#endif
