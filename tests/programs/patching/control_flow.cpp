// Leaves functions in every way but a plain return. The argument names the way.
#include <execinfo.h>
#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>

#define TRACED extern "C" __attribute__((noipa))

static volatile long sink;
static std::jmp_buf jump_target;
static ucontext_t contexts[2];

struct Cleanup {
    ~Cleanup() { sink = sink + 1; }
};

TRACED void traced_leaf() {
    sink = sink + 1;
}

TRACED void traced_inner(void (*action)()) {
    const Cleanup cleanup;
    action();
}

TRACED void traced_outer(void (*action)()) {
    traced_inner(action);
    sink = sink + 1;
}

TRACED long traced_odd(long n);
TRACED long traced_even(long n) {
    return n == 0 ? 1 : traced_odd(n - 1);
}
TRACED long traced_odd(long n) {
    return n == 0 ? 0 : traced_even(n - 1);
}

TRACED long double traced_mixed(long double a, double b, long c, long d, long e, long f, long g, long h, long i) {
    return a * b + c + d + e + f + g + h + i;
}

TRACED void traced_recursion(int depth) {
    if (depth > 1) traced_recursion(depth - 1);
    sink = sink + 1;
}

// The pause after the last leap must not be charged to the calls that it left.
static void pause_untraced() {
    usleep(500'000);
}

static void exceptions() {
    for (int i = 0; i < 100; ++i) {
        try {
            traced_outer([] { throw std::runtime_error("thrown"); });
        } catch (const std::exception& error) {
            sink = sink + error.what()[0];
        }
    }
    pause_untraced();
}

static void long_jumps() {
    for (volatile int i = 0; i < 100; i = i + 1) {
        if (setjmp(jump_target) == 0) traced_outer([] { std::longjmp(jump_target, 1); });
    }
    pause_untraced();
}

static void on_threads(void* (*body)(void*)) {
    for (int i = 0; i < 100; ++i) {
        pthread_t thread;
        pthread_create(&thread, nullptr, body, nullptr);
        pthread_join(thread, nullptr);
    }
}

static void thread_exits() {
    on_threads([](void*) { return traced_outer([] { pthread_exit(nullptr); }), static_cast<void*>(nullptr); });
}

static void cancellations() {
    on_threads([](void*) {
        pthread_cancel(pthread_self());
        return traced_outer(pthread_testcancel), static_cast<void*>(nullptr);
    });
}

static void coroutines() {
    static char stack[1 << 16];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = {stack, 0, sizeof stack};
    contexts[1].uc_link = &contexts[0];
    const auto body = [] {
        for (int i = 0; i < 50; ++i) traced_outer([] { swapcontext(&contexts[1], &contexts[0]); });
    };
    makecontext(&contexts[1], +body, 0);
    for (int i = 0; i < 50; ++i) traced_outer([] { swapcontext(&contexts[0], &contexts[1]); });
}

static void forks() {
    static pid_t child;
    for (int i = 0; i < 100; ++i) {
        traced_outer([] { child = sink % 20 == 0 ? fork() : -1; });
        if (child == 0) _exit(7);
        int status = 0;
        if (child > 0 && (waitpid(child, &status, 0) != child || WEXITSTATUS(status) != 7)) std::abort();
    }
}

static void backtraces() {
    static void* outermost;
    static const auto last_frame = [] {
        void* frames[64];
        return frames[backtrace(frames, 64) - 1];
    };
    outermost = last_frame();
    for (int i = 0; i < 100; ++i) traced_outer([] { sink = sink + (last_frame() == outermost ? 1000 : 0); });
}

static void signals() {
    static volatile long handled;
    std::signal(SIGALRM, [](int) { traced_recursion(2), handled = handled + 1; });
    itimerval timer{{0, 200}, {0, 200}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    long calls = 0;
    for (; handled < 500; ++calls) traced_leaf();
    std::signal(SIGALRM, SIG_IGN);
    std::printf("%ld %ld\n", calls, 2 * handled);
}

static void busy() {
    while (clock() < CLOCKS_PER_SEC) {
        for (int i = 0; i < 10'000; ++i) traced_outer(traced_leaf);
    }
}

int main(int, char** argv) {
    const std::map<std::string, void (*)()> ways = {
        {"exceptions", exceptions},
        {"long_jumps", long_jumps},
        {"thread_exits", thread_exits},
        {"cancellations", cancellations},
        {"coroutines", coroutines},
        {"forks", forks},
        {"backtraces", backtraces},
        {"signals", signals},
        {"busy", busy},
        {"asleep", [] { traced_outer(pause_untraced); }},
        {"tail_calls", [] { sink = traced_even(1'000'000); }},
        {"recursion", [] { traced_recursion(20'000); }},
        {"arguments", [] { sink = static_cast<long>(traced_mixed(1.5L, 1e6, 1, 2, 3, 4, 5, 6, 7)); }},
    };
    ways.at(argv[1])();
    std::printf("%ld\n", sink);
}
