#include "record/calls/patterns.hpp"

#include <fnmatch.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace mpisample::record::calls {

bool has_wildcards(std::string_view glob) {
    return glob.find_first_of("*?[\\") != std::string_view::npos;
}

bool is_only_stars(std::string_view glob) {
    return glob.find_first_not_of('*') == std::string_view::npos;
}

bool glob_matches(const std::string& glob, const std::string& text, bool ignore_case) {
    return glob == text || fnmatch(glob.c_str(), text.c_str(), ignore_case ? FNM_CASEFOLD : 0) == 0;
}

bool library_matches(const std::string& glob, std::string_view path, bool ignore_case) {
    if (glob.find('/') != std::string::npos) {
        const std::string tail = glob.starts_with("./") ? glob.substr(2) : glob;
        return glob_matches(glob.starts_with('/') ? glob : "*/" + tail, std::string(path), ignore_case) ||
               glob_matches(glob + ".[0-9]*", std::string(path), ignore_case);
    }
    const std::string file(base::base_name(path));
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

}  // namespace mpisample::record::calls
