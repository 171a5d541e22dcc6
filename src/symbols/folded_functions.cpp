#include "symbols/folded_functions.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::symbols {
namespace {

/// What is the same in `DGEMM` and `dgemm_`, or in `open` and `open64`.
std::string stem_of_alias(std::string_view name) {
    while (name.ends_with('_')) name.remove_suffix(1);
    if (name.ends_with("64")) name.remove_suffix(2);
    return base::to_lower(name);
}

/// Whether a symbol may be a function in its own right, rather than an alias. Nothing in an ELF file says which, so
/// this goes by convention. C libraries make their aliases weak or start them with `_`, libraries with symbol versions
/// keep old names, and MPI has many names for each call.
bool may_be_own_function(const elf::Symbol& symbol, const std::string& name, bool has_versions) {
    if (symbol.type != STT_FUNC || symbol.size == 0) return false;
    if (is_mangled(symbol.name)) return true;
    const bool is_mpi = base::to_lower(name.substr(0, 5)).find("mpi_") <= 1;
    return symbol.binding != STB_WEAK && !name.starts_with('_') && !is_mpi && !has_versions;
}

}  // namespace

std::string name_folded_functions(const elf::Symbol& shown, std::span<const elf::Symbol> at_same_address,
                                  bool has_versions) {
    if (at_same_address.size() < 2) return {};
    const std::string shown_name = display_name(shown.name);
    if (!may_be_own_function(shown, shown_name, has_versions)) return {};
    std::set<std::string> others;
    for (const elf::Symbol& symbol : at_same_address) {
        std::string name = display_name(symbol.name);
        if (symbol.size == shown.size && may_be_own_function(symbol, name, has_versions) &&
            stem_of_alias(name) != stem_of_alias(shown_name))
            others.insert(std::move(name));
    }
    if (others.size() > 1) return fmt::format("{} and {} more", *others.begin(), others.size() - 1);
    return others.empty() ? "" : *others.begin();
}

}  // namespace mpisample::symbols
