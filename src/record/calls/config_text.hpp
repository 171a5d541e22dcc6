#pragma once

// Decodes a configuration file, in whatever encoding an editor has saved it, and splits its lines into words.

#include <string>
#include <string_view>
#include <vector>

namespace mpisample::record::calls {

/// Converts to UTF-8 without a byte-order mark, with LF line ends, and with spaces for tabs. Throws base::UsageError.
std::string normalize_config_text(std::string_view bytes, const std::string& name);

struct ConfigLine {
    std::string text;                ///< Without its comment and outer spaces.
    std::vector<std::string> words;  ///< Without their quotes.
    bool starts_quoted = false;
};

/// Throws base::UsageError, with a message that begins with `origin`.
ConfigLine split_config_line(std::string_view line, const std::string& origin);

}  // namespace mpisample::record::calls
