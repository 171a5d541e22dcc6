#pragma once

#include <string>
#include <string_view>

namespace mpisample::symbols {

/// A symbol as its programmer wrote it: C++ demangled, Fortran module procedures as `module::name`, and without the
/// symbol version and the suffixes of the compiler's copies (`.cold`, `.isra.0`). OpenMP's `._omp_fn.0` stays.
std::string display_name(std::string_view symbol);

/// True for a C++ symbol, and so for what display_name returns where the demangler gives up, as on very long names.
inline bool is_mangled(std::string_view name) {
    return name.starts_with("_Z");
}

/// `std::sort<...>(int*, int*)`, for places where the whole name would not fit. Any other text stays as it is.
std::string without_template_arguments(std::string_view name);

/// Whether a display name is that of a function of the C++ library, whose templates are compiled into the program.
bool is_in_standard_library(std::string_view name);

/// Whether `a` is the better of two symbols for one function: `MPI_Send` before `PMPI_Send`, `malloc` before
/// `__libc_malloc`. This is a strict total order.
bool is_better_alias(std::string_view a, std::string_view b);

}  // namespace mpisample::symbols
