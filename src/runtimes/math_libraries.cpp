#include "runtimes/math_libraries.hpp"

#include <utility>

#include "base/text.hpp"
#include "runtimes/patterns.hpp"

namespace mpisample::runtimes {

ThreadPool thread_pool_of(std::string_view file_name) {
    static constexpr std::pair<std::string_view, ThreadPool> pools[] = {
        {"libopenblas* libscipy_openblas*", {"OpenBLAS", "OPENBLAS_NUM_THREADS"}},
        {"libblis*", {"BLIS", "BLIS_NUM_THREADS"}},
        {"libmkl_*", {"MKL", "MKL_NUM_THREADS"}},
        {"libarrow.so*", {"Arrow", "OMP_NUM_THREADS"}},
    };
    for (const auto& [patterns, pool] : pools) {
        if (matches_any(patterns, file_name)) return pool;
    }
    return {};
}

bool is_reference_blas_or_lapack(std::string_view path) {
    return matches_any("libblas.so* libblas64.so* liblapack.so* liblapack64.so* librefblas* libreflapack*",
                       base::base_name(path)) &&
           !matches_any("*openblas* *atlas* *blis* *mkl* *flexiblas* *armpl* *aocl* *flame* *nvhpc* *hpc_sdk*",
                        base::to_lower(path));
}

bool is_blas_matrix_routine(std::string_view function) {
    return matches_any(
        "[sdcz]gemm_ [sdcz]symm_ [cz]hemm_ [sdcz]syrk_ [cz]herk_ [sdcz]syr2k_ [cz]her2k_ [sdcz]tr[ms][mv]_ [sdcz]gemv_ "
        "[sd]symv_ [cz]hemv_ [sd]ger_ [cz]ger[cu]_ [sdcz]gemm_64_ [sdcz]trsm_64_ [sdcz]gemv_64_",
        function);
}

}  // namespace mpisample::runtimes
