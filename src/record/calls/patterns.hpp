#pragma once

// The globs of --trace and --trace-config, and the names that they are held against.

#include <string>
#include <string_view>

#include "record/calls/rules.hpp"

namespace mpisample::tracer {

bool has_wildcards(std::string_view glob);

/// Whether it matches everything.
bool is_only_stars(std::string_view glob);

/// A glob also matches its own text, as `operator[]` does.
bool glob_matches(const std::string& glob, const std::string& text, bool ignore_case);

/// A glob with a slash is held against the path. One without may leave out `lib` and all from `.so` on.
bool library_matches(const std::string& glob, std::string_view path, bool ignore_case);

/// The rule for `PATTERN[@LIBRARY]`. Throws base::UsageError, which begins with `origin`.
Rule parse_pattern(std::string_view text, const std::string& origin);

}  // namespace mpisample::tracer
