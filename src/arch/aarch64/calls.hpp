#pragma once

#include <csetjmp>
#include <cstdint>

namespace mpisample::arch {

/// Without patched functions, the agent runs only where its caller has saved these.
struct VectorRegisters {
    void save() {}
    void restore() const {}
};

/// Every function that calls another has done so.
inline void save_frame_pointer() {}

[[gnu::always_inline]] inline std::uintptr_t callers_stack_pointer() {
#ifdef __clang__
    return reinterpret_cast<std::uintptr_t>(__builtin_sponentry());
#else
    return reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
#endif
}

/// glibc keeps the stack pointer in the fourteenth word of a jmp_buf, XORed with a secret. One of our own gives it
/// away.
[[gnu::noinline]] inline std::uintptr_t stack_pointer_in(const void* jump_buffer) {
    const auto word_in = [](const void* buffer) { return static_cast<const std::uintptr_t*>(buffer)[13]; };
    std::jmp_buf own;
    _setjmp(own);
    std::uintptr_t own_sp = 0;
    asm volatile("mov %0, sp" : "=r"(own_sp) : : "memory");
    return word_in(jump_buffer) ^ word_in(own) ^ own_sp;
}

}  // namespace mpisample::arch
