// Usage: process_state descriptors|locks. Prints what it finds, which a profiler must not change.
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static atomic_int done;

static void* work(void* unused) {
    spin(0.005);
    return unused;
}

static void* make_threads(void* unused) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    for (int i = 0; i < 60; ++i) {
        pthread_t thread;
        if (pthread_create(&thread, &small, work, NULL) == 0) pthread_join(thread, NULL);
    }
    done = 1;
    return unused;
}

static void descriptors(void) {
    pthread_t maker;
    pthread_create(&maker, NULL, make_threads, NULL);
    int wrong = 0;
    while (!done && wrong == 0) {
        close(0);
        wrong += open("/dev/null", O_RDONLY) != 0;
    }
    printf("wrong descriptors: %d\n", wrong);
}

static long status_kb(const char* key) {
    char line[256];
    long value = -1;
    FILE* status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, key, strlen(key)) == 0) sscanf(line + strlen(key), "%ld", &value);
    }
    fclose(status);
    return value;
}

// With `ulimit -l 8192`, it leaves less room than a profiler would take.
static void locks(void) {
    enum { ballast = 4900 << 10 };
    const void* first = mmap(NULL, ballast, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("locked: %d\n", first != MAP_FAILED && mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    printf("holds the ballast: %d\n", status_kb("VmLck:") > ballast >> 10);
    make_threads(NULL);
    printf("room for more: %d\n", mmap(NULL, 400 << 10, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    printf("but not for much: %d\n", mmap(NULL, ballast, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    (strcmp(argv[1], "locks") == 0 ? locks : descriptors)();
    return 0;
}
