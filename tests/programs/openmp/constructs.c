// Goes through the runtime's entry points for a while, and prints what they have computed.
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define FIVE(F, p) F(p##0) F(p##1) F(p##2) F(p##3) F(p##4)
#define DECLARE(name) long name = ++next;
#define MIX(name) sum = sum * 3 + (name)++;

// Each shared variable is an argument of LLVM's call. A thread that has many regions open passes them by the agent.
static long many_variables(int depth) {
    long next = depth, sum = 0;
    FIVE(DECLARE, a) FIVE(DECLARE, b) FIVE(DECLARE, c);
#pragma omp parallel num_threads(2)
#pragma omp master
    { FIVE(MIX, a) FIVE(MIX, b) FIVE(MIX, c) if (depth > 0) sum += many_variables(depth - 1); }
#pragma omp parallel num_threads(2)
#pragma omp single
    { FIVE(MIX, a) MIX(b0) }
    return sum % 1000003;
}

static long loops(void) {
    long cells[64] = {0}, sum = 0, order = 0;
#pragma omp parallel for schedule(dynamic, 3) num_threads(2)
    for (int i = 1; i < 64; i += 2) cells[i] = i;
#pragma omp parallel for schedule(runtime) num_threads(2)
    for (int i = 0; i < 64; i++) cells[i] += 2;
#pragma omp parallel sections num_threads(2)
    {
        cells[0] += 5;
#pragma omp section
        cells[1] += 7;
    }
#pragma omp parallel num_threads(2)
    {
#pragma omp for reduction(+ : sum)
        for (int i = 0; i < 64; i++) sum += cells[i];
#pragma omp for ordered schedule(dynamic)
        for (int i = 0; i < 4; i++) {
#pragma omp ordered
            order = order * 5 + i;
        }
    }
    return sum + order;
}

static long tasks_and_locks(void) {
    long sum = 0, locked = 0;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2) reduction(task, + : sum)
    {
        long copied;
#pragma omp single copyprivate(copied)
        copied = 11;
#pragma omp task in_reduction(+ : sum)
        sum += copied;
#pragma omp single
#pragma omp taskloop grainsize(2)
        for (int i = 3; i < 20; i += 3) {
            omp_set_lock(&lock);
            locked += i;
            omp_unset_lock(&lock);
        }
    }
    omp_destroy_lock(&lock);
    return sum * 1000 + locked;
}

static void* compute(void* result) {
    *(long*)result = many_variables(10) + loops() + tasks_and_locks();
    return NULL;
}

int main(void) {
    long first, again;
    compute(&first);
    for (const double end = omp_get_wtime() + 0.2; omp_get_wtime() < end;) {
#ifdef __clang__
        compute(&again);  // With openers that come and go, LLVM's and Intel's runtimes crash by themselves.
#else
        pthread_t opener;
        pthread_create(&opener, NULL, compute, &again);
        pthread_join(opener, NULL);
#endif
        if (again != first) abort();
    }
    printf("%ld\n", first);
}
