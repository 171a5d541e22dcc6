#pragma once

#include <array>

namespace mpisample::arch {

/// Always inlined, and it clobbers x30 so that its caller saves that. The wrapper cannot unwind a sleeping thread whose
/// return address is only in a register.
template <typename... Arguments>
[[gnu::always_inline]] inline long raw_system_call(long number, Arguments... arguments) {
    const std::array<long, 6> words{(long)arguments...};
    const auto [a, b, c, d, e, f] = words;
    register long call asm("x8") = number;
    register long first asm("x0") = a;
    register long second asm("x1") = b;
    register long third asm("x2") = c;
    register long fourth asm("x3") = d;
    register long fifth asm("x4") = e;
    register long sixth asm("x5") = f;
    asm volatile("svc #0"
                 : "+r"(first)
                 : "r"(call), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                 : "x30", "memory");
    return first;
}

}  // namespace mpisample::arch
