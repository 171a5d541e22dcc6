#include "symbols/spelling.hpp"

#include <tuple>

namespace mpisample::symbols {
namespace {

constexpr std::size_t absent = std::string_view::npos;

/// Lower is better. MPI's standard spellings come first, since Open MPI's Fortran routines have eight names each. BSD's
/// obsolete names come last.
int familiarity(std::string_view name) {
    if (name.starts_with("mpi_") && name.ends_with('_') && !name.ends_with("__")) return 0;
    if (name.starts_with("MPI_") || name.starts_with("MPIX_") || name.starts_with("__vdso_")) return 1;
    return name == "index" || name == "rindex" || name == "bcmp" ? 3 : 2;
}

auto alias_order(std::string_view symbol) {
    const std::string_view name = symbol.substr(0, symbol.find('@', 1));
    return std::tuple(familiarity(name), name.find('.') != absent, name.find_first_not_of('_'), name.size(), symbol);
}

}  // namespace

bool is_better_alias(std::string_view a, std::string_view b) {
    return alias_order(a) < alias_order(b);
}

}  // namespace mpisample::symbols
