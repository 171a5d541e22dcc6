#include "arch/machine.hpp"

#include <elf.h>

#include "arch/x86_64/machine.hpp"

namespace mpisample::arch {

const Machine& Machine::of(unsigned elf_machine) {
    static const Machine unknown;
    return elf_machine == EM_X86_64 ? x86_64::machine() : unknown;
}

}  // namespace mpisample::arch
