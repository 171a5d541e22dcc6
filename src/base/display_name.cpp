#include "base/display_name.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <optional>

#include "base/text.hpp"

namespace mpisample::base {
namespace {

constexpr std::size_t absent = std::string_view::npos;

bool is_number(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789") == absent;
}

bool is_fortran_name(std::string_view text) {
    return !text.empty() && text.front() >= 'a' && text.front() <= 'z' &&
           text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_$") == absent;
}

std::string_view without_version(std::string_view symbol) {
    return symbol.substr(0, symbol.find('@', 1));
}

std::string scoped(std::string_view scope, std::string_view name) {
    return std::string(scope).append("::").append(name);
}

std::optional<std::string> cxx_name(std::string_view symbol) {
    // Without this test the demangler would take `a` for a type, and answer `signed char`.
    if (!is_mangled(symbol)) return std::nullopt;
    const std::unique_ptr<char, void (*)(void*)> name(
        abi::__cxa_demangle(std::string(symbol).c_str(), nullptr, nullptr, nullptr), std::free);
    return name ? std::optional<std::string>(name.get()) : std::nullopt;
}

/// `__MODULE_MOD_NAME`, or `__MODULE.SUBMODULE_MOD_NAME`.
std::optional<std::string> gfortran_name(std::string_view symbol) {
    const std::size_t mark = symbol.find("_MOD_");
    if (!symbol.starts_with("__") || mark == absent || mark < 3 || mark + 5 == symbol.size()) return std::nullopt;
    std::string scope;
    for (const std::string_view part : split(symbol.substr(2, mark - 2), '.')) {
        if (!is_fortran_name(part)) return std::nullopt;
        scope = scope.empty() ? std::string(part) : scoped(scope, part);
    }
    return scoped(scope, symbol.substr(mark + 5));
}

/// `MODULE_mp_NAME_`, and `HOST_IP_NAME_` for an internal procedure.
std::optional<std::string> intel_fortran_name(std::string_view symbol) {
    if (!symbol.ends_with('_')) return std::nullopt;
    symbol.remove_suffix(1);
    for (const std::string_view separator : {"_IP_", "_mp_"}) {
        const std::size_t mark = symbol.find(separator);
        if (mark == absent) continue;
        const std::string_view scope = symbol.substr(0, mark);
        const std::string_view name = symbol.substr(mark + separator.size());
        if ((is_fortran_name(scope) || scope == "MAIN_") && is_fortran_name(name)) return scoped(scope, name);
    }
    return std::nullopt;
}

/// `_QM MODULE [S SUBMODULE] [F HOST] P NAME`, with `_Q` alone in front where there is no module.
std::optional<std::string> flang_name(std::string_view symbol) {
    if (!symbol.starts_with("_QM") && !symbol.starts_with("_QF") && !symbol.starts_with("_QP")) return std::nullopt;
    std::string name;
    for (symbol.remove_prefix(2); !symbol.empty();) {
        const std::string_view part = symbol.substr(1, symbol.find_first_of("SFP", 1) - 1);
        if (!part.empty() && !is_fortran_name(part)) return std::nullopt;
        if (!part.empty()) name = name.empty() ? std::string(part) : scoped(name, part);
        symbol.remove_prefix(part.size() + 1);
    }
    return name.empty() ? std::nullopt : std::optional(name);
}

/// Filters suffixes such as `.isra.0._omp_fn.1`: drops those that only mark a compiler's clone, with their numbers.
std::string meaningful_suffixes(std::string_view suffixes) {
    static constexpr std::array<std::string_view, 10> copies = {
        "cold", "part", "isra", "constprop", "lto_priv", "localalias", "llvm", "clone", "__uniq", "specialized"};
    std::string kept;
    bool after_kept_word = false;
    for (const std::string_view part : split(suffixes.substr(1), '.')) {
        if (!is_number(part)) after_kept_word = std::ranges::count(copies, part) == 0;
        if (after_kept_word) kept.append(".").append(part);
    }
    return kept;
}

}  // namespace

std::string display_name(std::string_view symbol) {
    symbol = without_version(symbol);
    const std::size_t module_mark = symbol.starts_with("__") ? symbol.find("_MOD_") : absent;
    const std::size_t dot =
        symbol.starts_with('.') ? absent : symbol.find('.', module_mark == absent ? 0 : module_mark);
    const std::string_view stem = symbol.substr(0, dot);
    const std::string suffixes = dot == absent ? "" : meaningful_suffixes(symbol.substr(dot));
    for (const auto decode : {cxx_name, gfortran_name, intel_fortran_name, flang_name})
        if (const auto name = decode(stem)) return *name + suffixes;
    return std::string(stem) + suffixes;
}

}  // namespace mpisample::base
