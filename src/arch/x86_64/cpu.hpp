#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace mpisample::arch {

constexpr unsigned elf_machine = EM_X86_64;

constexpr std::size_t register_arguments = 6;

constexpr std::size_t smallest_page_size = 4096;
constexpr std::size_t largest_page_size = 4096;

/// Not constexpr, so that no caller comes to rely on a constant, which other CPUs cannot give.
inline std::size_t page_size() {
    return smallest_page_size;
}

inline unsigned widest_vector_bits() {
    return __builtin_cpu_supports("avx512f") ? 512 : __builtin_cpu_supports("avx") ? 256 : 128;
}

constexpr char cycle_clock_source[] = "tsc";
constexpr char vdso_clock_name[] = "__vdso_clock_gettime";

inline std::uint64_t read_cycle_counter() {
    return __builtin_ia32_rdtsc();
}

/// Without -mprfchw, __builtin_prefetch fetches the line only for reading, and the store still waits for the other
/// core.
inline void prefetch_for_writing(const void* place) {
    asm("prefetchw (%0); prefetchw 64(%0)" : : "r"(place));
}

constexpr std::size_t longest_call = 7;

/// A call is E8 with a 32-bit displacement, or FF /2 with an operand of any length.
inline bool follows_call(std::uintptr_t address) {
    const auto* const after = reinterpret_cast<const std::uint8_t*>(address);
    bool is_call = after[-5] == 0xe8;
    for (const int length : {2, 3, 4, 6, 7}) is_call |= after[-length] == 0xff && (after[1 - length] & 0x38) == 0x10;
    return is_call;
}

}  // namespace mpisample::arch
