#pragma once

#include <array>

namespace mpisample::arch {

template <typename... Arguments>
long raw_system_call(long number, Arguments... arguments) {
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

}  // namespace mpisample::arch
