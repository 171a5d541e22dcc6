#include "base/unicode.hpp"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdint>

namespace mpisample::base {
namespace {

/// iconv takes the byte order from the mark, and drops it.
std::optional<std::string> from_utf16(std::string bytes) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
    std::string text(2 * bytes.size(), '\0');
    char *in = bytes.data(), *out = text.data();
    std::size_t in_left = bytes.size(), out_left = text.size();
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    if (in_left != 0) return std::nullopt;
    return text.substr(0, text.size() - out_left);
}

}  // namespace

Character first_character(std::string_view bytes) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()),
                                                   static_cast<utf8proc_ssize_t>(bytes.size()), &code);
    return size > 0 ? Character{static_cast<char32_t>(code), static_cast<std::size_t>(size)} : Character{};
}

std::size_t column_width(std::string_view text) {
    std::size_t width = 0;
    while (!text.empty()) {
        const auto [code, size] = first_character(text);
        width += size != 0 ? static_cast<std::size_t>(utf8proc_charwidth(static_cast<utf8proc_int32_t>(code))) : 1;
        text.remove_prefix(std::max<std::size_t>(size, 1));
    }
    return width;
}

std::string_view first_bytes(std::string_view text, std::size_t size) {
    std::size_t end = 0;
    while (end < text.size()) {
        const std::size_t next = end + std::max<std::size_t>(first_character(text.substr(end)).size, 1);
        if (next > size) break;
        end = next;
    }
    return text.substr(0, end);
}

bool is_typographic(char32_t code) {
    if (code < 0x80) return false;
    switch (utf8proc_category(static_cast<utf8proc_int32_t>(code))) {
        case UTF8PROC_CATEGORY_ZS:
        case UTF8PROC_CATEGORY_ZL:
        case UTF8PROC_CATEGORY_ZP:
        case UTF8PROC_CATEGORY_CC:
        case UTF8PROC_CATEGORY_CF:
        case UTF8PROC_CATEGORY_PI:
        case UTF8PROC_CATEGORY_PF: return true;
        default: return false;
    }
}

std::optional<std::string> decode_text_file(std::string_view bytes) {
    constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return from_utf16(std::string(bytes));
    return std::string(bytes.substr(bytes.starts_with(utf8_mark) ? utf8_mark.size() : 0));
}

}  // namespace mpisample::base
