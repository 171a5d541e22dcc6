// Throws through some frames on two threads, and prints how many destructors ran.
#include <atomic>
#include <cstdio>
#include <stdexcept>
#include <thread>

static std::atomic<int> destroyed;

struct Counted {
    ~Counted() { ++destroyed; }
};

__attribute__((noinline)) static void throw_from(int levels) {
    const Counted counted;
    if (levels == 0) throw std::runtime_error("up");
    if (levels > 0) throw_from(levels - 1);
}

static void catch_many() {
    for (int i = 0; i < 10000; ++i) {
        try {
            throw_from(i % 6);
        } catch (const std::runtime_error&) {
            ++destroyed;
        }
    }
}

int main() {
    std::thread other(catch_many);
    catch_many();
    other.join();
    std::printf("%d\n", destroyed.load());
}
