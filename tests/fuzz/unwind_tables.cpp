// Seed it with small ELF files, such as `gcc -shared -nostdlib -Wl,-N -s tests/unit/unwind/odd_frames.S` makes.

#include "unwind_exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    mpisample::unwind::exercise({data, size});
    return 0;
}
