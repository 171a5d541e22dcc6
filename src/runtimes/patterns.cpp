#include "runtimes/patterns.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <string>

namespace mpisample::runtimes {

bool matches_any(std::string_view patterns, std::string_view name) {
    const std::string text(name);
    while (!patterns.empty() && !name.empty()) {
        const std::string_view pattern = patterns.substr(0, patterns.find(' '));
        patterns.remove_prefix(std::min(patterns.size(), pattern.size() + 1));
        // Most patterns differ from the name before their first wildcard. Checking that is cheaper than calling
        // fnmatch.
        const auto rest = std::ranges::mismatch(pattern, name).in1;
        const bool may_match = rest == pattern.end() || *rest == '*' || *rest == '[' || *rest == '?';
        if (may_match && fnmatch(std::string(pattern).c_str(), text.c_str(), 0) == 0) return true;
    }
    return false;
}

}  // namespace mpisample::runtimes
