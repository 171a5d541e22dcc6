#pragma once

#include <string>
#include <string_view>

#include "base/display_name.hpp"

namespace mpisample::symbols {

using base::display_name;
using base::is_mangled;

/// `std::sort<...>(int*, int*)`, for places where the whole name would not fit. Any other text stays as it is.
std::string without_template_arguments(std::string_view name);

/// Shortens the parameters likewise: `grid::smooth(...) const`.
std::string without_parameters(std::string_view name);

/// Whether a display name is that of a function of the C++ library, whose templates are compiled into the program.
bool is_in_standard_library(std::string_view name);

/// Whether `a` is the better of two symbols for one function: `MPI_Send` before `PMPI_Send`, `malloc` before
/// `__libc_malloc`. This is a strict total order.
bool is_better_alias(std::string_view a, std::string_view b);

}  // namespace mpisample::symbols
