#include "base/spellings.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.hpp"

namespace mpisample::base {
namespace {

std::string_view without_clone_suffix(std::string_view name) {
    for (const std::string_view suffix : {".constprop.", ".isra.", ".lto_priv.", ".llvm.", "[abi:"}) {
        name = name.substr(0, name.find(suffix));
    }
    return name;
}

/// Cuts off the parameter list, which is found by matching the last closing parenthesis. Cutting at the first opening
/// one would break `operator()` and `(anonymous namespace)`.
std::string_view without_parameters(std::string_view name) {
    const std::size_t close = name.rfind(')');
    if (close == std::string_view::npos || name.find("::", close) != std::string_view::npos) return name;
    int open = 0;
    for (std::size_t at = close + 1; at-- > 0;) {
        open += (name[at] == ')') - (name[at] == '(');
        if (open == 0) return name.substr(0, at);
    }
    return name;
}

/// Calls `visit` with the name, and with each suffix that remains when the return type or outer scopes are removed:
/// `void a::f<T>` also gives `a::f<T>` and `f<T>`.
template <typename Visit>
void for_each_unqualified(std::string_view name, Visit visit) {
    visit(name);
    int depth = 0;
    const std::size_t operator_at = std::min(name.find("operator"), name.size());
    for (std::size_t at = 0; at < operator_at; ++at) {
        depth += (name[at] == '<' || name[at] == '(') - (name[at] == '>' || name[at] == ')');
        if (depth == 0 && (name[at] == ' ' || name.substr(0, at + 1).ends_with("::"))) visit(name.substr(at + 1));
    }
}

/// Also drops the return type, which a demangled name has only if it is a template's.
std::string without_template_arguments(std::string_view name) {
    const std::size_t operator_at = std::min(name.find("operator"), name.size());
    std::string plain;
    int angles = 0, parentheses = 0;
    for (const char letter : name.substr(0, operator_at)) {
        angles += letter == '<';
        parentheses += (letter == '(') - (letter == ')');
        if (angles == 0 && parentheses == 0 && letter == ' ') {
            plain.clear();
        } else if (angles == 0) {
            plain += letter;
        }
        angles -= letter == '>' && angles > 0;
    }
    return plain.append(name.substr(operator_at));
}

void add_once(std::string_view name, std::vector<std::string>& spellings) {
    std::string spelling = without_spaces(name);
    if (!spelling.empty() && std::ranges::find(spellings, spelling) == spellings.end()) {
        spellings.push_back(std::move(spelling));
    }
}

}  // namespace

std::string without_spaces(std::string_view name) {
    std::string packed(name);
    std::erase(packed, ' ');
    return packed;
}

bool is_fortran_symbol(std::string_view name) {
    if (name.starts_with("_Q")) return true;
    if (name.starts_with('_')) return name.starts_with("__") && name.find("_MOD_") != std::string_view::npos;
    return name.ends_with('_') && name == to_lower(name);
}

void add_spellings(std::string_view name, std::vector<std::string>& spellings) {
    add_once(name, spellings);
    const std::string_view head = without_parameters(name), bare = without_clone_suffix(head);
    const std::string_view parameters = name.substr(head.size(), name.rfind(')') + 1 - head.size());
    add_once(bare, spellings);
    if (bare.ends_with('_')) add_once(bare.substr(0, bare.size() - 1), spellings);
    const auto add_with_and_without_parameters = [&](std::string_view unqualified) {
        add_once(unqualified, spellings);
        if (head != name) add_once(std::string(unqualified).append(parameters), spellings);
    };
    for_each_unqualified(bare, add_with_and_without_parameters);
    const std::string plain = without_template_arguments(bare);
    if (plain != bare) for_each_unqualified(plain, add_with_and_without_parameters);
}

std::string_view traceable_part(std::string_view shown) {
    if (!shown.ends_with(')')) return shown;
    const std::size_t open = shown.rfind('('), offset = shown.rfind("+0x");
    if (offset != std::string_view::npos && open < offset) return shown.substr(open + 1, shown.size() - open - 2);
    return shown.substr(0, shown.find("?(or"));
}

bool shown_name_matches(std::string_view pattern, std::string_view name) {
    std::vector<std::string> spellings;
    add_spellings(name, spellings);
    add_spellings(name.substr(0, std::min(name.find('?'), name.find(" ("))), spellings);
    add_once(traceable_part(without_spaces(name)), spellings);
    // A demangled C++ name always has a parameter list, so `scope::name` without one is Fortran.
    const bool is_fortran = is_fortran_symbol(name) ||
                            (name.find("::") != std::string_view::npos && name.find('(') == std::string_view::npos);
    const std::string glob = without_spaces(pattern);
    return std::ranges::any_of(spellings, [&](const std::string& spelling) {
        return spelling == glob || fnmatch(glob.c_str(), spelling.c_str(), is_fortran ? FNM_CASEFOLD : 0) == 0;
    });
}

}  // namespace mpisample::base
