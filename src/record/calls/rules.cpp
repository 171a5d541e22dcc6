#include "record/calls/rules.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>

#include "base/spellings.hpp"
#include "base/text.hpp"
#include "record/calls/config.hpp"
#include "record/calls/patterns.hpp"

namespace mpisample::record::calls {
namespace {

using Scope = Rule::Scope;

/// `f*` is meant for the user's functions, not for free, fork and fprintf.
bool is_language_runtime(std::string_view path) {
    constexpr std::array<std::string_view, 14> runtimes = {
        "ld-linux", "libc.so",  "libc-2",    "libm.so",    "libm-2",      "libmvec",     "libdl",
        "librt",    "libgcc_s", "libstdc++", "libpthread", "libgfortran", "libquadmath", "libc++"};
    const std::string_view file = base::base_name(path);
    return std::ranges::any_of(runtimes, [&](std::string_view start) { return file.starts_with(start); });
}

bool reaches(const Rule& rule, const Library& library) {
    switch (rule.scope) {
        case Scope::named_library: return library_matches(rule.library, library.path, rule.ignore_case);
        case Scope::program: return library.is_main_program;
        case Scope::mpi_internals: return library.is_part_of_mpi;
        case Scope::mpi_calls: return false;
        case Scope::outside_mpi:
        case Scope::anywhere: break;
    }
    if (rule.scope == Scope::outside_mpi && library.is_part_of_mpi) return false;
    if (library.is_main_program || !rule.on) return true;
    return !is_only_stars(rule.function) && !(has_wildcards(rule.function) && is_language_runtime(library.path));
}

bool matches_one(const Rule& rule, const std::vector<std::string>& spellings, bool is_fortran) {
    return std::ranges::any_of(spellings, [&](const std::string& name) {
        return glob_matches(rule.function, name, rule.ignore_case || is_fortran);
    });
}

/// MPI_Send and PMPI_Send, but not MPI_SEND or MPI_COMM_DUP_FN.
bool is_c_binding_of_mpi(std::string_view name) {
    if (name.starts_with('P')) name.remove_prefix(1);
    return name.starts_with("MPI_") &&
           std::ranges::any_of(name, [](unsigned char letter) { return std::islower(letter) != 0; });
}

Rule everything_in(Scope scope) {
    Rule rule;
    rule.scope = scope;
    rule.function = "*";
    return rule;
}

}  // namespace

Rules::Rules(const Options& options) {
    if (options.mpi || options.mpi_internals) add(everything_in(Scope::mpi_calls));
    if (options.mpi_internals) add(everything_in(Scope::mpi_internals));
    for (const std::string& pattern : options.patterns) add(parse_pattern(pattern, "--trace '" + pattern + "'"));
    if (options.config_file.empty()) return;
    Config config = read_config(options.config_file);
    for (Rule& rule : config.rules) add(std::move(rule));
    notices_ = std::move(config.notices);
    if (!traces_mpi_calls_ && !patches_anything()) {
        notices_.push_back(options.config_file + " switches nothing on, so no function is traced");
    }
}

void Rules::add(Rule rule) {
    rule.function = std::string(base::traceable_part(base::without_spaces(rule.function)));
    if (rule.scope == Scope::mpi_calls) {
        if (rule.on || is_only_stars(rule.function)) traces_mpi_calls_ = rule.on;
    } else {
        by_lower_case_text_.emplace(base::to_lower(rule.function), rules_.size());
        if (has_wildcards(rule.function)) with_wildcards_.push_back(rules_.size());
    }
    rules_.push_back(std::move(rule));
    used_.push_back(false);
}

std::string Rules::mpi_call_rules() const {
    std::string text;
    for (const Rule& rule : rules_) {
        if (rule.scope == Scope::mpi_calls) text += (rule.on ? '+' : '-') + base::to_lower(rule.function) + '\0';
    }
    return text;
}

bool Rules::patches_anything() const {
    return std::ranges::any_of(rules_, [](const Rule& rule) { return rule.on && rule.scope != Scope::mpi_calls; });
}

bool Rules::patches_in(const Library& library) const {
    return std::ranges::any_of(rules_, [&](const Rule& rule) { return rule.on && reaches(rule, library); });
}

bool Rules::patches(const Library& library, std::span<const std::string> names) {
    std::vector<std::string> spellings;
    for (const std::string& name : names) base::add_spellings(name, spellings);
    // Fortran names match in any case, but not within MPI: the pattern MPI_Send must not match mpi_send_ as well.
    const bool is_fortran = !library.is_part_of_mpi && std::ranges::any_of(names, base::is_fortran_symbol);

    std::optional<std::size_t> last;
    const auto take = [&](std::size_t index) {
        if (!reaches(rules_[index], library)) return;
        used_[index] = true;
        last = std::max(last.value_or(0), index);
    };
    // A file may list thousands of names, so only globs are tried one by one.
    for (const std::string& spelling : spellings) {
        for (auto [found, end] = by_lower_case_text_.equal_range(base::to_lower(spelling)); found != end; ++found) {
            const Rule& rule = rules_[found->second];
            if (rule.ignore_case || is_fortran || rule.function == spelling) take(found->second);
        }
    }
    for (const std::size_t index : with_wildcards_) {
        if (is_only_stars(rules_[index].function) || matches_one(rules_[index], spellings, is_fortran)) take(index);
    }
    const bool is_wrapped =
        traces_mpi_calls_ && library.is_part_of_mpi && std::ranges::any_of(names, is_c_binding_of_mpi);
    return last && rules_[*last].on && !is_wrapped;
}

std::vector<std::string> Rules::unused_rule_warnings() const {
    constexpr std::size_t most_warnings = 20;
    std::vector<std::string> warnings;
    std::size_t unused = 0;
    for (std::size_t index = 0; index < rules_.size(); ++index) {
        const Rule& rule = rules_[index];
        if (used_[index] || !rule.warn_if_unused || ++unused > most_warnings) continue;
        const std::string where = rule.scope == Scope::named_library ? ", that a library of this name is loaded," : "";
        warnings.push_back(rule.origin +
                           " matches no function. Inlining leaves none to trace, and stripping leaves no "
                           "name: check the spelling" +
                           where + " and whether it was inlined (-fno-inline prevents that)");
    }
    if (unused > most_warnings) {
        warnings.push_back(std::to_string(unused - most_warnings) + " more patterns match no function");
    }
    return warnings;
}

}  // namespace mpisample::record::calls
