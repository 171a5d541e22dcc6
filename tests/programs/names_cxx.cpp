// Spends its time in functions with names that are easy to spoil.
#include <ctime>

#define OUT_OF_LINE __attribute__((noinline))
#define IN_LINE inline __attribute__((always_inline))

static volatile long sink;

static IN_LINE void spin() {
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 40; clock() < end;)
        for (int i = 0; i < 200000; ++i) sink = sink + 1;
}

enum class Mode { plain, fast };

namespace grid {

struct Stencil {
    OUT_OF_LINE void operator()(int) const { spin(); }
};

OUT_OF_LINE void smooth(double weight, int) {
    sink = static_cast<long>(weight);
    spin();
}

OUT_OF_LINE void smooth(float) {
    spin();
}

template <Mode mode>
OUT_OF_LINE void sweep() {
    sink = static_cast<long>(mode);
    spin();
}

}  // namespace grid

namespace {

struct Cell {
    IN_LINE void relax(const char*, unsigned long) const { spin(); }
};

IN_LINE void shift(int) {
    spin();
}

IN_LINE void shift(const Cell&) {
    spin();
}

OUT_OF_LINE void hidden(int count) {
    shift(count);
    shift(Cell{});
    Cell{}.relax("", 1);
    [](long) __attribute__((always_inline)) {
        spin();
    }
    (1);
}

}  // namespace

OUT_OF_LINE void team([[maybe_unused]] int threads) {
#pragma omp parallel num_threads(threads)
    spin();
}

int main(int argc, char**) {
    grid::Stencil{}(argc);
    grid::smooth(1.0, argc);
    grid::smooth(1.0F);
    grid::sweep<Mode::fast>();
    hidden(argc);
    [](int) OUT_OF_LINE { spin(); }(argc);
    team(argc);
}
