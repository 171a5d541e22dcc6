#pragma once

#include <elfutils/libdw.h>

#include <string>

namespace mpisample::symbols {

/// The name of a function or of an inlined call, spelled like the function's symbol. Compilers write no linkage name
/// for functions that are local to a file, so those names are put together from scopes and parameter types.
/// `unit` is the unit that holds the code. Empty if there is no name.
std::string name_of_function(Dwarf_Die function, Dwarf_Die unit);

/// Calls visit(Dwarf_Die&) with each child.
template <typename Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
    Dwarf_Die child;
    for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) visit(child);
}

/// The text of an attribute, also one inherited from a declaration; empty if it is absent.
std::string_view text_attribute(Dwarf_Die die, unsigned name);

}  // namespace mpisample::symbols
