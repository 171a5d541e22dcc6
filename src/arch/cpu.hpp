#pragma once

// Facts about the CPU that this build runs on. CMake points this_cpu/ at its folder.
//
//   elf_machine                 the e_machine of its programs
//   page_size()                 known only at run time on some CPUs; fit for a signal handler
//   smallest_page_size          a block that is aligned to this lies within one page
//   largest_page_size           an offset that is aligned to this can be mapped
//   widest_vector_bits()        of the floating-point vectors that programs can use here
//   read_cycle_counter()        a counter of constant rate
//   cycle_clock_source          the kernel's name for that counter
//   vdso_clock_name             the vDSO's name for clock_gettime
//   prefetch_for_writing(at)    two cache lines
//   follows_call(address)       whether the instruction before it is a call; it reads up to longest_call bytes

#include <cstdint>

#include "this_cpu/cpu.hpp"

namespace mpisample::arch {

/// Stands for a system call's first argument where the result has overwritten the only copy.
constexpr std::int64_t lost_argument = std::int64_t{1} << 32;

}  // namespace mpisample::arch
