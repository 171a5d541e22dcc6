#pragma once

// What is known about OpenMP runtimes. Their entry points are in arch/openmp_calls.inc, for the stubs.

#include <string_view>

namespace mpisample::runtimes::openmp {

/// Patterns for the file names of libgomp, LLVM's libomp and Intel's libiomp5, also as Python's wheels rename them.
constexpr std::string_view libraries = "libgomp*.so* libomp.so* libomp-*.so* libiomp5*.so*";

/// Functions of the C library that are no waiting, also right under a runtime's frame: a task has ended in a jump.
constexpr std::string_view work_in_libc =
    "*memcpy* *memmove* *memset* *usleep sleep read write __read __write fread fwrite";

/// Functions that compilers make of regions and tasks.
constexpr std::string_view outlined_functions = "*._omp_fn.* *.omp_outlined* .omp_task_entry.*";

/// In GCC's names for them, it follows the name of the function that holds the region.
constexpr std::string_view gcc_region_infix = "._omp_fn.";

/// Labels that end a stack.
constexpr std::string_view wait_label = "[OpenMP wait]";
constexpr std::string_view idle_label = "[OpenMP idle]";

/// Labels that only sample files have. channel/openmp.hpp says where they stand.
constexpr std::string_view region_label = "[OpenMP region]";
constexpr std::string_view body_label = "[OpenMP body]";

}  // namespace mpisample::runtimes::openmp
