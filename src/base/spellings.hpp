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

/// What --trace matches for a name as profiles show it, without spaces: `lib.so+0x10` for `name?(lib.so+0x10)`, and
/// `left` for `left?(orright)`. Any other text stays as it is.
std::string_view traceable_part(std::string_view shown);

/// Whether a name that a report shows matches a name or glob, as it would for --trace. It also does so without its
/// place in a stripped file.
bool shown_name_matches(std::string_view pattern, std::string_view name);

}  // namespace mpisample::base
