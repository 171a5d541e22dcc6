// Usage: closes_under_thread FIRST.so SECOND.so
// A thread that is sampled by copies works in one library. Before it has read them, another takes its addresses.
#include <dlfcn.h>
#include <pthread.h>

#include "copy_rings.h"

static pthread_barrier_t turn;
static void (*work)(double);

OWN_FRAME void in_first(void) {
    work(0.05);
}
OWN_FRAME void in_second(void) {
    work(0.05);
}

static void* worker(void* unused) {
    await_copies();
    in_first();
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    in_second();
    return unused;
}

static void* open_plugin(const char* path) {
    void* library = dlopen(path, RTLD_NOW);
    work = (void (*)(double))dlsym(library, "plugin_work");
    printf("%p\n", (void*)work);
    return library;
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    pthread_barrier_init(&turn, NULL, 2);
    void* first = open_plugin(argv[1]);
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_barrier_wait(&turn);
    dlclose(first);
    open_plugin(argv[2]);
    pthread_barrier_wait(&turn);
    return pthread_join(thread, NULL);
}
