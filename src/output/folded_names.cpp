#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "output/folded.hpp"

namespace mpisample::output {
namespace {

bool is_among(char32_t code, std::initializer_list<std::pair<char32_t, char32_t>> ranges) {
    return std::any_of(ranges.begin(), ranges.end(),
                       [code](auto range) { return code >= range.first && code <= range.second; });
}

/// Control characters, those that some readers take for a space or a line break, and those that XML forbids.
bool needs_escape(char32_t code) {
    if (code >= ' ' && code < 0x7f) return false;
    return is_among(code, {{0, 0xa0},
                           {0x1680, 0x1680},
                           {0x2000, 0x200a},
                           {0x2028, 0x202f},
                           {0x205f, 0x205f},
                           {0x3000, 0x3000},
                           {0xfffe, 0xffff}});
}

/// Whether flamegraph.pl could mistake a name's last word for a count. Some versions read Unicode, where `\d` matches
/// the digits of every script, which lie in these ranges.
bool may_be_number(std::string_view word) {
    for (std::size_t at = 0; at < word.size();) {
        const auto [code, size] = base::first_character(word.substr(at));
        const bool digit =
            is_among(code, {{'0', '9'}, {0x660, 0x1c59}, {0xa620, 0xabf9}, {0xff10, 0xff19}, {0x104a0, 0x1fbf9}});
        if (!digit && (code != '.' || at == 0)) return false;
        at += size;
    }
    return true;
}

}  // namespace

std::string printable(std::string_view bytes) {
    std::string text;
    text.reserve(bytes.size());
    while (!bytes.empty()) {
        const auto [code, size] = base::first_character(bytes);
        const std::string_view character = bytes.substr(0, std::max<std::size_t>(size, 1));
        if (size != 0 && !needs_escape(code)) {
            text += character;
        } else {
            for (const unsigned char byte : character) text += fmt::format("\\x{:02x}", byte);
        }
        bytes.remove_prefix(character.size());
    }
    return text;
}

std::string folded_name(std::string_view bytes) {
    std::string name = printable(bytes);
    std::replace(name.begin(), name.end(), ';', ':');
    name.erase(name.find_last_not_of(' ') + 1);
    if (name.empty()) return "[unnamed]";
    const std::size_t space = name.rfind(' ');
    if (space != std::string::npos && may_be_number(std::string_view(name).substr(space + 1))) name[space] = '_';
    return name;
}

std::string folded_name(const model::Frame& frame) {
    std::string name = frame.name;
    if (frame.kind == model::FrameKind::python && frame.line != 0) {
        name += fmt::format(":{}", frame.line);
    } else if (!frame.file.empty() && frame.line != 0) {
        name += fmt::format(" ({}:{})", base::base_name(frame.file), frame.line);
    }
    if (frame.inlined) name += "_[i]";
    if (frame.kind == model::FrameKind::generated) name += "_[j]";
    if (frame.restored) name += "_[t]";
    if (frame.kernel) name += "_[k]";
    return folded_name(name);
}

}  // namespace mpisample::output
