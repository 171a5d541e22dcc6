// Each kind of work has one true path. As a library, run_all() does the same.
#include <unistd.h>

#include "work.h"

WORK(first_work)
WORK(second_work)
WORK(nested_work)
WORK(task_work)
WORK(locked_work)

__attribute__((noinline)) static void shared_region(void (*work)(double)) {
#pragma omp parallel num_threads(2)
    work(0.0003);
    STAY();
}

__attribute__((noinline)) static void first_caller(void) {
    shared_region(first_work);
    STAY();
}

__attribute__((noinline)) static void second_caller(void) {
    shared_region(second_work);
    STAY();
}

__attribute__((noinline)) static void inner(void) {
#pragma omp parallel num_threads(2)
    nested_work(0.1);
    STAY();
}

__attribute__((noinline)) static void outer(void) {
#pragma omp parallel num_threads(2)
    inner();
    STAY();
}

__attribute__((noinline)) static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single nowait
    for (int i = 0; i < 10; i++) {
#pragma omp task
        task_work(0.02);
    }
    STAY();
}

__attribute__((noinline)) static void nap(void) {
    usleep(300000);
    STAY();
}

__attribute__((noinline)) static void meet(void) {
#pragma omp barrier
    STAY();
}

__attribute__((noinline)) static void sleeper(void) {
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 1) nap();
        meet();
    }
    STAY();
}

__attribute__((noinline)) static void take_turns(void) {
#pragma omp critical
    locked_work(0.2);
    STAY();
}

__attribute__((noinline)) static void locks(void) {
#pragma omp parallel num_threads(2)
    {
#pragma omp barrier
        take_turns();
    }
    STAY();
}

__attribute__((noinline)) void run_all(void) {
    omp_set_max_active_levels(2);
    for (const double end = omp_get_wtime() + 0.4; omp_get_wtime() < end;) {
        first_caller();
        second_caller();
    }
    tasks();
    sleeper();
    locks();
    outer();
    STAY();
}

int main(void) {
    run_all();
    STAY();
}
