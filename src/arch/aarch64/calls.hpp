#pragma once

#include <csetjmp>
#include <cstdint>

namespace mpisample::arch {

/// Nothing to do: no function is patched on this CPU, so the agent is only entered by ordinary calls.
struct VectorRegisters {
    void save() {}
    void restore() const {}
};

/// Nothing to do: every function that calls another saves x29.
inline void save_frame_pointer() {}

[[gnu::always_inline]] inline std::uintptr_t callers_stack_pointer() {
#ifdef __clang__
    return reinterpret_cast<std::uintptr_t>(__builtin_sponentry());
#else
    return reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
#endif
}

/// glibc keeps the stack pointer in word 13 of a jmp_buf, XORed with a secret pointer guard. Filling a jmp_buf of our
/// own, whose stack pointer we know, reveals the guard.
[[gnu::noinline]] inline std::uintptr_t stack_pointer_in(const void* jump_buffer) {
    const auto word_in = [](const void* buffer) { return static_cast<const std::uintptr_t*>(buffer)[13]; };
    std::jmp_buf own;
    _setjmp(own);
    std::uintptr_t own_sp = 0;
    asm volatile("mov %0, sp" : "=r"(own_sp) : : "memory");
    return word_in(jump_buffer) ^ word_in(own) ^ own_sp;
}

}  // namespace mpisample::arch
