#pragma once

// From the bytes of a configuration file, as any editor saves it, to its words.

#include <string>
#include <string_view>
#include <vector>

namespace mpisample::tracer {

/// UTF-8 without a byte-order mark, with LF line ends, and with spaces for tabs. Throws base::UsageError.
std::string normalize_config_text(std::string_view bytes, const std::string& name);

struct ConfigLine {
    std::string text;                ///< Without its comment and outer spaces.
    std::vector<std::string> words;  ///< Without their quotes.
    bool starts_quoted = false;
};

/// Throws base::UsageError, which begins with `origin`.
ConfigLine split_config_line(std::string_view line, const std::string& origin);

}  // namespace mpisample::tracer
