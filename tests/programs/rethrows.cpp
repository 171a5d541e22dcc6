// Spends its time passing exceptions on, past a destructor that does next to nothing.

#include <ctime>
#include <stdexcept>

namespace {

volatile int sink;

struct Guard {
    Guard() = default;
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() { sink = 1; }
};

[[gnu::noinline]] void locate(int depth) {  // NOLINT(misc-no-recursion): each level passes the exception on.
    const Guard guard;
    if (depth == 0) throw std::out_of_range("cell");
    locate(depth - 1);
    sink = depth;
}

}  // namespace

int main() {
    while (std::clock() < CLOCKS_PER_SEC / 3) {
        try {
            locate(4);
        } catch (const std::exception&) {
            sink = 2;
        }
    }
}
