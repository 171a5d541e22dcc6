#include <algorithm>

#include "symbols/spelling.hpp"

namespace mpisample::symbols {
namespace {

/// The length of `operator<<`, `->` or the like at the start of the text, or 0. Their `<` and `>` are no brackets.
std::size_t length_of_angled_operator(std::string_view text) {
    for (const std::string_view spelling :
         {"operator<=>", "operator<<", "operator>>", "operator<", "operator>", "->"}) {
        if (text.starts_with(spelling)) return spelling.size();
    }
    return 0;
}

}  // namespace

std::string without_template_arguments(std::string_view name) {
    std::string result;
    std::size_t depth = 0;
    for (std::string_view rest = name; !rest.empty();) {
        const std::string_view token = rest.substr(0, std::max<std::size_t>(1, length_of_angled_operator(rest)));
        // Angles that begin a name belong to it, as in GCC's `f()::<lambda(int)>` and Python's `f.<locals>.g`.
        const bool begins_name = result.empty() || result.ends_with(':') || result.ends_with('.');
        const bool opens = token == "<" && (depth > 0 || !begins_name);
        if (depth == 0) result += opens ? "<...>" : token;
        if (opens) ++depth;
        if (token == ">" && depth > 0) --depth;
        rest.remove_prefix(token.size());
    }
    return depth == 0 ? result : std::string(name);
}

std::string without_parameters(std::string_view name) {
    std::string result;
    std::size_t depth = 0;
    for (std::size_t at = 0; at < name.size(); ++at) {
        // A parameter list directly follows a name, unlike `(anonymous namespace)` and the address in `name
        // (libfoo.so+0x10)`.
        const bool follows_name = at > 0 && name[at - 1] != ' ' && name[at - 1] != ':';
        const bool opens = name[at] == '(' && (depth > 0 || (follows_name && !name.substr(at).starts_with("()")));
        if (depth == 0) result += opens ? "(...)" : name.substr(at, 1);
        if (opens) ++depth;
        if (name[at] == ')' && depth > 0) --depth;
    }
    return depth == 0 && result.size() < name.size() ? result : std::string(name);
}

bool is_in_standard_library(std::string_view name) {
    if (name.find("::") == std::string_view::npos) return false;
    const std::string plain = without_template_arguments(name);
    std::string_view scoped = std::string_view(plain).substr(0, std::min(plain.find('('), plain.find("::operator")));
    if (scoped.find(" operator") != std::string_view::npos) return false;
    scoped.remove_prefix(scoped.rfind(' ') + 1);  // A template's name comes after its return type.
    return scoped.starts_with("std::") || scoped == "std" || scoped.starts_with("__gnu_cxx");
}

}  // namespace mpisample::symbols
