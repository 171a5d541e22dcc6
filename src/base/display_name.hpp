#pragma once

// Turns linker symbols into the function names that profiles show and that --trace accepts.

#include <string>
#include <string_view>

namespace mpisample::base {

/// A symbol as its programmer wrote it: C++ demangled, Fortran module procedures as `module::name`, and without the
/// symbol version and the suffixes of the compiler's copies (`.cold`, `.isra.0`). OpenMP's `._omp_fn.0` stays.
std::string display_name(std::string_view symbol);

/// True for a mangled C++ symbol. display_name() can return one too: the demangler gives up on very long names.
inline bool is_mangled(std::string_view name) {
    return name.starts_with("_Z");
}

}  // namespace mpisample::base
