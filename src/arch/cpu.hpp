#pragma once

// Facts about the CPU that this build runs on. CMake points this_cpu/ at its folder, which defines:
//
//   elf_machine                 the e_machine of its programs
//   page_size()                 known only at run time on some CPUs; async-signal-safe
//   smallest_page_size          an aligned block of this size always lies within one page
//   largest_page_size           a file offset that is aligned to this can always be mapped
//   widest_vector_bits()        the width of the widest floating-point vectors that programs can use here
//   read_cycle_counter()        a counter that runs at a constant rate
//   cycle_clock_source          the kernel's name for that counter
//   vdso_clock_name             the vDSO's name for clock_gettime
//   prefetch_for_writing(at)    prefetches two cache lines
//   follows_call(address)       whether the instruction before it is a call; it reads up to longest_call bytes

#include <cstdint>

#include "this_cpu/cpu.hpp"

namespace mpisample::arch {

/// Returned in place of a system call's first argument if the call's result has overwritten the only copy.
constexpr std::int64_t lost_argument = std::int64_t{1} << 32;

}  // namespace mpisample::arch
