/* Usage: generated_code own|unended|foreign|link|stale
 * Runs a copy of a function from anonymous memory, first as `first code` and then as `second`. Prints its map's path.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

extern const char __start_pattern[], __stop_pattern[];

__attribute__((section("pattern"), used)) static void count_down(volatile long* left) {
    while (--*left > 0) continue;
}

static void run_as(const char* name, void* code, int map, const char* way) {
    dprintf(map, "not a line\n%lx %lx %s%s", (unsigned long)code, (unsigned long)(__stop_pattern - __start_pattern),
            name, strcmp(way, "unended") == 0 ? "" : "\n");
    if (strcmp(way, "stale") == 0) futimens(map, (struct timespec[]){{1000, 0}, {1000, 0}});
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 6; clock() < end;) ((void (*)(long*))code)(&(long){200000});
    usleep(100000);
}

int main(int argc, char** argv) {
    void* code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 2 || code == MAP_FAILED) return 2;
    memcpy(code, __start_pattern, __stop_pattern - __start_pattern);
    __builtin___clear_cache(code, (char*)code + 4096);
    char path[64], real[4096];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    const int is_link = strcmp(argv[1], "link") == 0;
    const int map = open(is_link ? "map" : path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (is_link && (realpath("map", real) == NULL || symlink(real, path) != 0)) return 1;
    if (strcmp(argv[1], "foreign") == 0 && fchown(map, 65534, -1) != 0) return 1;
    puts(path);
    if (strcmp(argv[1], "unended") != 0) run_as("first code", code, map, argv[1]);
    run_as("second", code, map, argv[1]);
    return 0;
}
