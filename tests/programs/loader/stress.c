/* Usage: stress SEED STEPS PLUGIN...
 * Threads mix dlopen, dlclose, dlsym, dl_iterate_phdr, fork, OpenMP regions and first calls of MPI functions, under
 * locks of their own. Alone it cannot deadlock: the lock order is
 *
 *     the dynamic linker's locks, then `inner`
 *
 * since `inner` is taken in constructors and in callbacks, and whoever holds it calls nothing that needs the former.
 * dlsym needs the lock of dlopen but not that of dl_iterate_phdr, so it may hold `listing`, which callbacks take.
 * With -DPLUGIN it is a plug-in. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void in_constructor(void);

#ifdef PLUGIN

__attribute__((constructor)) static void start(void) {
    in_constructor();
}

int work(void) {
    int size = 0;
    MPI_Comm_size(MPI_COMM_SELF, &size);
    return size;
}

#else

enum { thread_count = 4 };

static pthread_mutex_t inner = PTHREAD_MUTEX_INITIALIZER, listing = PTHREAD_MUTEX_INITIALIZER;
/* dlopen takes the lock of dl_iterate_phdr while it holds its own, so it must not run beside a dlsym under `listing`.
 */
static pthread_rwlock_t no_loading = PTHREAD_RWLOCK_INITIALIZER;
static char** plugins;
static int plugin_count, steps;
static atomic_long checked;
static __thread unsigned random_state;

static void require(int holds) {
    if (!holds) abort();
    ++checked;
}

static void fork_and_wait(void) {
    int status = -1;
    const pid_t child = fork();
    if (child == 0) _exit(7);
    require(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
}

/* Each function is called for the first time at some moment of the run. */
static void call_mpi(void) {
    const MPI_Comm self = MPI_COMM_SELF;
    int out = 5, in = 0;
    MPI_Request request;
    switch (rand_r(&random_state) % 12) {
        case 0: MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, self); break;
        case 1: MPI_Reduce(&out, &in, 1, MPI_INT, MPI_SUM, 0, self); break;
        case 2: MPI_Scan(&out, &in, 1, MPI_INT, MPI_SUM, self); break;
        case 3: MPI_Gather(&out, 1, MPI_INT, &in, 1, MPI_INT, 0, self); break;
        case 4: MPI_Scatter(&out, 1, MPI_INT, &in, 1, MPI_INT, 0, self); break;
        case 5: MPI_Allgather(&out, 1, MPI_INT, &in, 1, MPI_INT, self); break;
        case 6: MPI_Alltoall(&out, 1, MPI_INT, &in, 1, MPI_INT, self); break;
        case 7: MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, self, MPI_STATUS_IGNORE); break;
        case 8: MPI_Reduce_scatter_block(&out, &in, 1, MPI_INT, MPI_SUM, self); break;
        case 9: MPI_Reduce_local(&out, &in, 1, MPI_INT, MPI_SUM); break;
        case 10: in = MPI_Barrier(self) + 5; break;
        default:
            MPI_Irecv(&in, 1, MPI_INT, 0, 0, self, &request);
            MPI_Send(&out, 1, MPI_INT, 0, 0, self);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    require(in == 5);
}

static void open_region(void) {
    int members = 0;
#pragma omp parallel num_threads(2) reduction(+ : members)
    ++members;
    require(members == 2);
}

static void under(pthread_mutex_t* lock, void (*action)(void)) {
    pthread_mutex_lock(lock);
    usleep(50); /* Lets the other threads run into the lock. */
    if (action != NULL) action();
    pthread_mutex_unlock(lock);
}

void in_constructor(void) {
    under(&inner, NULL);
    if (rand_r(&random_state) % 4 == 0) fork_and_wait();
}

static int in_callback(struct dl_phdr_info* library, size_t size, void* lock) {
    (void)library, (void)size;
    under(lock, NULL);
    return 1;
}

static void look_up(void) {
    require(dlsym(RTLD_DEFAULT, "MPI_Barrier") == (void*)MPI_Barrier);
}

static void use_plugin(void) {
    pthread_rwlock_rdlock(&no_loading);
    void* const plugin = dlopen(plugins[rand_r(&random_state) % plugin_count], RTLD_NOW);
    require(plugin != NULL && ((int (*)(void))dlsym(plugin, "work"))() == 1);
    require(dlclose(plugin) == 0);
    pthread_rwlock_unlock(&no_loading);
}

static void* run(void* seed) {
    random_state = (unsigned)(size_t)seed;
    open_region(); /* Starting a team's threads takes the dynamic linker's locks. */
    for (int step = 0; step < steps; ++step) {
        switch (rand_r(&random_state) % 8) {
            case 0:
            case 1: use_plugin(); break;
            case 2: under(&inner, call_mpi); break;
            case 3: under(&inner, open_region); break;
            case 4: dl_iterate_phdr(in_callback, &inner); break;
            case 5: dl_iterate_phdr(in_callback, &listing); break;
            case 6: fork_and_wait(); break;
            default:
                pthread_rwlock_wrlock(&no_loading);
                under(&listing, look_up);
                pthread_rwlock_unlock(&no_loading);
        }
    }
    return NULL;
}

int main(int count, char** arguments) {
    int level = 0;
    if (count < 4) return 2;
    const size_t seed = strtoul(arguments[1], NULL, 10);
    steps = (int)strtol(arguments[2], NULL, 10);
    plugins = arguments + 3;
    plugin_count = count - 3;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    pthread_t threads[thread_count];
    for (size_t i = 0; i < thread_count; ++i) pthread_create(&threads[i], NULL, run, (void*)(seed * thread_count + i));
    for (size_t i = 0; i < thread_count; ++i) pthread_join(threads[i], NULL);
    printf("%s\n", checked > steps ? "done" : "too few checks");
    return MPI_Finalize();
}

#endif
