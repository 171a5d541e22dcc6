// A region that an exception ends.
#include <mpisample.h>

#include <cstdio>

int main() {
    for (int step = 0; step < 3; ++step) {
        try {
            const mpisample::Region region("solve");
            throw step;
        } catch (int) {
            std::puts("caught");
        }
    }
}
