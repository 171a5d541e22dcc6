// Usage: forks_sharing MIB. Four children share 200 MiB with their parent, and each writes to so many of them.

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

char* memory;

int main(int argc, char** argv) {
    (void)argc;
    memory = malloc(200 << 20);
    memset(memory, 1, 200 << 20);
    for (int child = 0; child < 4; ++child) {
        if (fork() != 0) continue;
        memset(memory, 2, strtoul(argv[1], NULL, 10) << 20);
        sleep(2);
        _exit(0);
    }
    while (wait(NULL) > 0) continue;
}
