#pragma once

// What the code that wrapper and agent share knows about x86-64.

#include <elf.h>

#include <array>

namespace mpisample::channel {

constexpr unsigned elf_machine = EM_X86_64;

/// A system call that no other library can intercept and that leaves errno alone. A failure gives -errno.
template <typename... Arguments>
long system_call(long number, Arguments... arguments) {
    const std::array<long, 6> words{(long)arguments...};
    register long fourth asm("r10") = words[3];
    register long fifth asm("r8") = words[4];
    register long sixth asm("r9") = words[5];
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(fourth), "r"(fifth), "r"(sixth)
                 : "rcx", "r11", "memory");
    return number;
}

}  // namespace mpisample::channel
