// Stands in for libcuda.so, with the shape of its stacks on an H100: an exported function, several without names, and a
// spin on the clock. A "kernel" only moves the time at which the GPU will be idle. It is built stripped.

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "../now.h"

static double idle_at;
static volatile int sink;

__attribute__((noipa)) static void poll_until(double end) {
    while (now() < end)
        for (int i = 0; i < 50; ++i) sink += 1;
}

__attribute__((noipa)) static void await_idle(void) {
    if (getenv("BLOCKING_SYNC") != NULL && idle_at > now() + 1e-5) usleep((useconds_t)((idle_at - now()) * 1e6));
    poll_until(idle_at);
}

static void* serve_events(void* unused) {
    for (;; usleep(4000)) poll_until(now() + 0.0005);
    return unused;
}

void cuDevicePrimaryCtxRetain(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, serve_events, NULL);
    poll_until(now() + 0.05);
}

void cuLaunchKernel(double seconds) {
    poll_until(now() + 4e-6);
    idle_at = (idle_at > now() ? idle_at : now()) + seconds;
}

void cuCtxSynchronize_v2(void) {
    await_idle();
}

void cuMemcpyDtoH_v2(void) {
    await_idle();
}
