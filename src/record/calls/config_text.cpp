#include "record/calls/config_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"

namespace mpisample::record::calls {
namespace {

/// Rejects typographic quotes and spaces, and invisible characters. They would silently become part of a name, which
/// would then match no function.
void refuse_typography(std::string_view text, const std::string& origin) {
    while (!text.empty()) {
        const auto [code, size] = base::first_character(text);
        if (base::is_typographic(code)) {
            throw base::UsageError(
                fmt::format("{}: U+{:04X} is a typographic quote or space, or is invisible; type the line again "
                            "with plain quotes and spaces",
                            origin, std::uint32_t{code}));
        }
        text.remove_prefix(std::max<std::size_t>(size, 1));
    }
}

}  // namespace

std::string normalize_config_text(std::string_view bytes, const std::string& name) {
    const std::optional<std::string> decoded = base::decode_text_file(bytes);
    if (!decoded) throw base::UsageError(name + ": cannot read it as UTF-16; save the file as UTF-8");
    std::string text;
    char last = 0;
    for (const char letter : *decoded) {
        if (std::exchange(last, letter) == '\r' && letter == '\n') continue;
        text += letter == '\r' ? '\n' : letter == '\t' || letter == '\f' ? ' ' : letter;
    }
    return text;
}

ConfigLine split_config_line(std::string_view line, const std::string& origin) {
    const auto control = std::ranges::find_if(line, [](unsigned char letter) { return letter < ' '; });
    if (control != line.end()) {
        throw base::UsageError(fmt::format(
            "{}: control character {:#04x} is not text; remove it, or save the file as UTF-8", origin, int{*control}));
    }
    line = base::trim(line);
    ConfigLine result;
    result.starts_quoted = line.starts_with('"') || line.starts_with('\'');
    char quote = 0;
    bool in_word = false;
    std::size_t at = 0;
    for (; at < line.size(); ++at) {
        const char letter = line[at];
        // A # starts a comment, except inside a word and before a digit, as in a demangled `{lambda()#1}`.
        const bool before_digit = at + 1 < line.size() && line[at + 1] >= '0' && line[at + 1] <= '9';
        if (quote == 0 && letter == '#' && !(in_word && before_digit)) break;
        if (quote == 0 && letter == ' ') {
            in_word = false;
            continue;
        }
        if (!std::exchange(in_word, true)) result.words.emplace_back();
        if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
            quote = quote == 0 ? letter : '\0';
        } else {
            result.words.back() += letter;
        }
    }
    refuse_typography(line.substr(0, at), origin);
    if (quote != 0) throw base::UsageError(origin + ": a quote is not closed");
    result.text = base::trim(line.substr(0, at));
    return result;
}

}  // namespace mpisample::record::calls
