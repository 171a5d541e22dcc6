#include "patterns.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "mpisample/base/error.hpp"
#include "mpisample/base/text.hpp"

namespace mpisample::tracer {
namespace {

std::string_view without_clone_suffix(std::string_view name) {
    for (const std::string_view suffix : {".constprop.", ".isra.", ".lto_priv.", ".llvm.", "[abi:"}) {
        name = name.substr(0, name.find(suffix));
    }
    return name;
}

/// Cuts at the parenthesis that the last one closes, which spares `operator()` and `(anonymous namespace)`.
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

/// Also drops the return type, which only the names of templates have.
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

void add_once(std::string_view spelling, std::vector<std::string>& spellings) {
    if (!spelling.empty() && std::ranges::find(spellings, spelling) == spellings.end())
        spellings.emplace_back(spelling);
}

}  // namespace

bool has_wildcards(std::string_view glob) {
    return glob.find_first_of("*?[\\") != std::string_view::npos;
}

bool is_only_stars(std::string_view glob) {
    return glob.find_first_not_of('*') == std::string_view::npos;
}

bool glob_matches(const std::string& glob, const std::string& text, bool ignore_case) {
    return glob == text || fnmatch(glob.c_str(), text.c_str(), ignore_case ? FNM_CASEFOLD : 0) == 0;
}

void add_spellings(std::string_view name, std::vector<std::string>& spellings) {
    add_once(name, spellings);
    const std::string_view bare = without_clone_suffix(without_parameters(name));
    add_once(bare, spellings);
    if (bare.ends_with('_')) add_once(bare.substr(0, bare.size() - 1), spellings);
    const std::string plain = without_template_arguments(bare);
    add_once(plain, spellings);
    for (std::size_t at = plain.find("::"); at != std::string::npos; at = plain.find("::", at + 2)) {
        add_once(std::string_view(plain).substr(at + 2), spellings);
    }
}

bool library_matches(const std::string& glob, std::string_view path, bool ignore_case) {
    if (glob.find('/') != std::string::npos) {
        const std::string tail = glob.starts_with("./") ? glob.substr(2) : glob;
        return glob_matches(glob.starts_with('/') ? glob : "*/" + tail, std::string(path), ignore_case) ||
               glob_matches(glob + ".[0-9]*", std::string(path), ignore_case);
    }
    const std::string file(path.substr(path.rfind('/') + 1));
    for (const std::string& name : {glob, "lib" + glob}) {
        for (const char* rest : {"", ".[0-9]*", ".so", ".so.*", "-[0-9]*.so*"}) {
            if (glob_matches(name + rest, file, ignore_case)) return true;
        }
    }
    return false;
}

Rule parse_pattern(std::string_view text, const std::string& origin) {
    const std::size_t at = text.find('@');
    Rule rule;
    rule.function = base::trim(text.substr(0, at));
    rule.origin = origin;
    rule.warn_if_unused = true;
    if (rule.function.empty()) {
        throw base::UsageError(origin +
                               ": no function is named; write PATTERN or PATTERN@LIBRARY, as in '*@libfoo.so'");
    }
    if (at == std::string_view::npos) return rule;
    rule.scope = Rule::Scope::named_library;
    rule.library = base::trim(text.substr(at + 1));
    if (rule.library.empty()) throw base::UsageError(origin + ": no library follows the @");
    return rule;
}

}  // namespace mpisample::tracer
