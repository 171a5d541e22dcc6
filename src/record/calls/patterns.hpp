#pragma once

// Matches the globs of --trace and --trace-config against the names of functions and libraries.

#include <string>
#include <string_view>

#include "record/calls/rules.hpp"

namespace mpisample::record::calls {

bool has_wildcards(std::string_view glob);

/// Whether it matches everything.
bool is_only_stars(std::string_view glob);

/// A glob also matches its own text literally, so that `operator[]` needs no escaping.
bool glob_matches(const std::string& glob, const std::string& text, bool ignore_case);

/// A glob with a slash is matched against the path. One without is matched against the file's name, and may leave out
/// the leading `lib` and everything from `.so` on.
bool library_matches(const std::string& glob, std::string_view path, bool ignore_case);

/// The rule for `PATTERN[@LIBRARY]`. Throws base::UsageError, with a message that begins with `origin`.
Rule parse_pattern(std::string_view text, const std::string& origin);

}  // namespace mpisample::record::calls
