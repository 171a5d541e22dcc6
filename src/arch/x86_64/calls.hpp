#pragma once

#include <cpuid.h>

#include <atomic>
#include <cstdint>

namespace mpisample::arch {

class VectorRegisters {
public:
    void save() {
        if (has_xsave()) {
            volatile unsigned char* header = registers_ + xsave_header_offset;
            for (unsigned i = 0; i < xsave_header_size; ++i) header[i] = 0;
            asm volatile("xsave64 %0" : "+m"(registers_) : "a"(up_to_avx512), "d"(0) : "memory");
        } else {
            asm volatile("fxsave64 %0" : "=m"(registers_) : : "memory");
        }
    }

    void restore() const {
        if (has_xsave()) {
            asm volatile("xrstor64 %0" : : "m"(registers_), "a"(up_to_avx512), "d"(0) : "memory");
        } else {
            asm volatile("fxrstor64 %0" : : "m"(registers_) : "memory");
        }
    }

private:
    static constexpr unsigned up_to_avx512 = 0xff;
    static constexpr unsigned xsave_header_offset = 512;
    static constexpr unsigned xsave_header_size = 64;

    static bool has_xsave() {
        // Cached, since CPUID takes many microseconds in a virtual machine.
        static constinit std::atomic<unsigned> features = 0;
        if (features == 0) {
            unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
            __cpuid(1, eax, ebx, ecx, edx);
            features = ecx;
        }
        return (features & bit_OSXSAVE) != 0;
    }

    alignas(64) unsigned char registers_[2688];  // The standard XSAVE layout, up to and including AVX-512.
};

/// Makes the calling function save rbp on its stack. See blocking_call in agent_entries.S for the reason.
[[gnu::always_inline]] inline void save_frame_pointer() {
    asm volatile("" : : : "rbp");
}

[[gnu::always_inline]] inline std::uintptr_t callers_stack_pointer() {
    return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) + 2 * sizeof(void*);
}

/// glibc keeps the stack pointer in word 6 of a jmp_buf, mangled with the thread's pointer guard (PTR_MANGLE).
inline std::uintptr_t stack_pointer_in(const void* jump_buffer) {
    std::uintptr_t sp = static_cast<const std::uintptr_t*>(jump_buffer)[6];
    asm("ror $17, %0; xor %%fs:0x30, %0" : "+r"(sp));
    return sp;
}

}  // namespace mpisample::arch
