#pragma once

// The ways in which people write the name of a function.

#include <string>
#include <string_view>
#include <vector>

namespace mpisample::base {

/// Patterns and names are compared in this form, since people and demanglers space a signature differently.
std::string without_spaces(std::string_view name);

/// Whether it is mangled as by gfortran, flang or ifx. Letter case means nothing in such a name.
bool is_fortran_symbol(std::string_view name);

/// Adds the name and its short forms: without parameters, template arguments, outer scopes, the suffix of a
/// compiler's clone, or Fortran's last underscore.
void add_spellings(std::string_view name, std::vector<std::string>& spellings);

}  // namespace mpisample::base
