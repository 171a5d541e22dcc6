#pragma once

// Matches function names as people write them (`solve`, `Grid::solve`) against their full demangled forms.

#include <string>
#include <string_view>
#include <vector>

namespace mpisample::base {

/// Patterns and names are compared in this form, since people and demanglers space a signature differently.
std::string without_spaces(std::string_view name);

/// Whether a symbol is mangled in the style of gfortran, flang or ifx. Such names are matched without regard to case.
bool is_fortran_symbol(std::string_view name);

/// Adds the name and its short forms: without parameters, template arguments, outer scopes, the suffix of a
/// compiler's clone, or Fortran's last underscore.
void add_spellings(std::string_view name, std::vector<std::string>& spellings);

/// Reports decorate the names that they had to guess. This returns the part of such a name that --trace can match:
/// `lib.so+0x10` for `name?(lib.so+0x10)`, and `left` for `left?(orright)`. Any other text is returned as it is. Spaces
/// must have been removed from `shown`.
std::string_view traceable_part(std::string_view shown);

/// Whether a name that a report shows matches a name or glob, by the rules of --trace. A name from a stripped file also
/// matches without the file and offset that follow it.
bool shown_name_matches(std::string_view pattern, std::string_view name);

}  // namespace mpisample::base
