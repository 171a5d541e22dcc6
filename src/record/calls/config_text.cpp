#include "record/calls/config_text.hpp"

#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace mpisample::tracer {
namespace {

/// Bytes that are not UTF-16 after all are given back, to be refused as no text.
std::string from_utf16(std::string bytes, const char* encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(converter) == -1) return bytes;
    std::string text(2 * bytes.size(), '\0');
    char *in = bytes.data(), *out = text.data();
    std::size_t in_left = bytes.size(), out_left = text.size();
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    return in_left == 0 ? text.substr(0, text.size() - out_left) : bytes;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
        result.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return result.append(text);
}

}  // namespace

std::string normalize_config_text(std::string_view bytes) {
    std::string text(bytes);
    if (bytes.starts_with("\xff\xfe")) text = from_utf16(text, "UTF-16LE");
    if (bytes.starts_with("\xfe\xff")) text = from_utf16(text, "UTF-16BE");
    constexpr std::pair<std::string_view, std::string_view> replacements[] = {
        {"\ufeff", ""}, {"\u200b", ""},  {"\r\n", "\n"},   {"\r", "\n"},     {"\t", " "},     {"\f", " "},
        {"\x1a", ""},   {"\u00a0", " "}, {"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"}};
    for (const auto& [from, to] : replacements) text = replace_all(text, from, to);
    return text;
}

ConfigLine split_config_line(std::string_view line, const std::string& origin) {
    if (std::ranges::any_of(line, [](unsigned char letter) { return letter < ' '; })) {
        throw base::UsageError(origin + ": this is not text; save the file as UTF-8");
    }
    line = base::trim(line);
    ConfigLine result;
    result.starts_quoted = line.starts_with('"') || line.starts_with('\'');
    char quote = 0;
    bool in_word = false;
    std::size_t at = 0;
    for (; at < line.size(); ++at) {
        const char letter = line[at];
        // The names of lambdas have a # too, but before a digit.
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
    if (quote != 0) throw base::UsageError(origin + ": a quote is not closed");
    result.text = base::trim(line.substr(0, at));
    return result;
}

}  // namespace mpisample::tracer
