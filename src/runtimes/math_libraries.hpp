#pragma once

// What is known about BLAS, LAPACK and other libraries that bring their own threads.

#include <string_view>

namespace mpisample::runtimes {

struct ThreadPool {
    std::string_view owner;
    std::string_view variable;  ///< It sets the number of threads.
};

constexpr ThreadPool openmp_pool{"OpenMP", "OMP_NUM_THREADS"};

/// By a library's file name. Both texts are empty for one that is not known to start threads.
ThreadPool thread_pool_of(std::string_view file_name);

/// By its whole path, since tuned libraries are installed under the same file names.
bool is_reference_blas_or_lapack(std::string_view path);

/// A BLAS routine on matrices, as Fortran spells it. A tuned one hands its work to kernels of other names.
bool is_blas_matrix_routine(std::string_view function);

}  // namespace mpisample::runtimes
