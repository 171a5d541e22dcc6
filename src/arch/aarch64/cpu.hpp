#pragma once

#include <elf.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include <cstddef>
#include <cstdint>

namespace mpisample::arch {

constexpr unsigned elf_machine = EM_AARCH64;

constexpr std::size_t register_arguments = 8;

constexpr std::size_t smallest_page_size = 4096;
constexpr std::size_t largest_page_size = 65536;

inline std::size_t page_size() {
    return getauxval(AT_PAGESZ);
}

inline unsigned widest_vector_bits() {
    constexpr int get_vector_length = 51, length_mask = 0xffff;  // PR_SVE_GET_VL, which old headers lack.
    const int sve = prctl(get_vector_length);
    return sve > 0 ? 8 * (sve & length_mask) : 128;
}

constexpr char cycle_clock_source[] = "arch_sys_counter";
constexpr char vdso_clock_name[] = "__kernel_clock_gettime";

/// Without the barrier, the CPU may read the counter speculatively, long before the preceding instructions finish.
inline std::uint64_t read_cycle_counter() {
    std::uint64_t count = 0;
    asm volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
    return count;
}

inline void prefetch_for_writing(const void* place) {
    __builtin_prefetch(place, 1);
    __builtin_prefetch(static_cast<const char*>(place) + 64, 1);
}

constexpr std::size_t longest_call = 4;

/// BL or BLR.
inline bool follows_call(std::uintptr_t address) {
    if (address % 4 != 0) return false;
    const std::uint32_t before = reinterpret_cast<const std::uint32_t*>(address)[-1];
    return before >> 26 == 0x25 || (before & 0xfffffc1f) == 0xd63f0000;
}

}  // namespace mpisample::arch
