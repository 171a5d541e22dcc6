#pragma once

#include <string_view>

namespace mpisample::runtimes {

/// `patterns` is a list of shell patterns with spaces between them. An empty name matches none.
bool matches_any(std::string_view patterns, std::string_view name);

}  // namespace mpisample::runtimes
