#pragma once

// Profiles show these names, and --trace takes them.

#include <string>
#include <string_view>

namespace mpisample::base {

/// A symbol as its programmer wrote it: C++ demangled, Fortran module procedures as `module::name`, and without the
/// symbol version and the suffixes of the compiler's copies (`.cold`, `.isra.0`). OpenMP's `._omp_fn.0` stays.
std::string display_name(std::string_view symbol);

/// True for a C++ symbol, and so for what display_name returns where the demangler gives up, as on very long names.
inline bool is_mangled(std::string_view name) {
    return name.starts_with("_Z");
}

}  // namespace mpisample::base
