#include "arch/machine.hpp"

#include <elf.h>

#include "arch/aarch64/machine.hpp"
#include "arch/x86_64/machine.hpp"

namespace mpisample::arch {

const Machine& Machine::of(unsigned elf_machine) {
    static const Machine unknown;
    switch (elf_machine) {
        case EM_AARCH64: return aarch64::machine();
        case EM_X86_64: return x86_64::machine();
        default: return unknown;
    }
}

}  // namespace mpisample::arch
