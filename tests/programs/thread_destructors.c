// Threads whose only calls of `cleanup` come from a key's destructor, one in each of libc's four rounds.
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

static pthread_key_t key;

__attribute__((noinline)) void cleanup(void* rounds_left) {
    pthread_setspecific(key, (void*)((uintptr_t)rounds_left - 1));
}

static void* work(void* unused) {
    pthread_setspecific(key, (void*)4);
    return unused;
}

int main(void) {
    pthread_key_create(&key, cleanup);
    for (int i = 0; i < 100; ++i) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
        usleep(1000);
    }
}
