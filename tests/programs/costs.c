/* costs MODE: one kind of cost, with the program's own figures as a line of JSON from each rank. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
enum { MIB = 1 << 20 };
static int rank, size;

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

KEPT static void burn(clockid_t clock, double length) {
    for (const double end = seconds(clock) + length; seconds(clock) < end;) {
        for (volatile int i = 0; i < 100000; ++i) continue;
    }
}

static struct rusage usage(void) {
    struct rusage own;
    getrusage(RUSAGE_SELF, &own);
    return own;
}

KEPT static char* touch_pages(size_t bytes) {
    char* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += getpagesize()) memory[at] = 1;
    return memory;
}

static void files(void) {
    char* block = touch_pages(8 * MIB);
    char name[32];
    sprintf(name, "own.%d", rank);
    long written = 0;
    const double start = MPI_Wtime();
    const int own = open(name, O_CREAT | O_WRONLY, 0644);
    while (MPI_Wtime() < start + 0.8) {
        for (int i = 0; i < 2000; ++i) written += write(own, block, 256);
    }
    fsync(own);
    close(own);
    MPI_File shared;
    MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &shared);
    for (int i = 0; i < 8; ++i, written += 8 * MIB) {
        MPI_File_write_at(shared, (MPI_Offset)(size * i + rank) * 8 * MIB, block, 8 * MIB, MPI_CHAR, MPI_STATUS_IGNORE);
        MPI_File_sync(shared);
    }
    MPI_File_close(&shared);
    const double took = MPI_Wtime() - start;
    if (rank == 1) touch_pages(200 * MIB);
    printf("{\"rank\": %d, \"io_s\": %f, \"written\": %ld, \"peak\": %ld}\n", rank, took, written,
           usage().ru_maxrss * 1024);
}

static void pipes(void) {
    static char block[32768];
    int ends[2];
    long moved = pipe(ends);
    for (const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.5; seconds(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (int i = 0; i < 100; ++i) moved += read(ends[0], block, write(ends[1], block, sizeof block));
    }
    printf("{\"moved\": %ld}\n", moved);
}

KEPT static void solve(double length) {
    burn(CLOCK_THREAD_CPUTIME_ID, length);
}

KEPT static void rebuild_mesh(void) {
    burn(CLOCK_THREAD_CPUTIME_ID, 0.03);
}

static void faults(void) {
    long count = 0;
    for (int i = 0; i < 10; ++i) {
        solve(0.02);
        count -= usage().ru_minflt;
        char* memory = touch_pages(64 * MIB);
        count += usage().ru_minflt;
        solve(0.02);
        munmap(memory, 64 * MIB);
    }
    printf("{\"faults\": %ld}\n", count);
}

static void imbalance(void) {
    const double start = MPI_Wtime();
    burn(CLOCK_MONOTONIC, rank == 0 ? 2 : 1);
    const double useful = MPI_Wtime() - start;
    MPI_Barrier(MPI_COMM_WORLD);
    printf("{\"rank\": %d, \"useful_s\": %f}\n", rank, useful);
}

static void pinned(int cpu) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    burn(CLOCK_MONOTONIC, 1);
}

static void leak_until_killed(void) {
    for (int i = 0; i < 80; ++i) {
        touch_pages(3 * MIB);
        usleep(40000);
    }
    printf("{\"peak\": %ld}\n", usage().ru_maxrss * 1024);
    fflush(stdout);
    raise(SIGKILL);
}

int main(int count, char** words) {
    if (!strcmp(words[1], "pipes")) return pipes(), 0;
    if (!strcmp(words[1], "faults")) return faults(), 0;
    if (!strcmp(words[1], "leak")) leak_until_killed();
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(words[1], "files")) files();
    if (!strcmp(words[1], "imbalance")) imbalance();
    if (!strcmp(words[1], "pinned")) pinned(atoi(words[2 + rank]));
    for (int i = 0; i < 10 && !strcmp(words[1], "scale"); ++i) {
        solve(0.06 / size);
        rebuild_mesh();
    }
    return MPI_Finalize();
}
