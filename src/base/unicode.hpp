#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace mpisample::base {

struct Character {
    char32_t code = 0;
    std::size_t size = 0;  ///< 0 if the bytes do not begin with a character in UTF-8.
};

Character first_character(std::string_view bytes);

/// The columns that UTF-8 text takes in a terminal.
std::size_t column_width(std::string_view text);

/// As many whole characters as fit into `size` bytes.
std::string_view first_bytes(std::string_view text, std::size_t size);

/// A space, a quotation mark or an invisible character from outside ASCII, as word processors put in.
bool is_typographic(char32_t code);

/// Without its byte-order mark, and in UTF-8 if the mark said UTF-16. Nothing if it is not UTF-16 after all.
std::optional<std::string> decode_text_file(std::string_view bytes);

}  // namespace mpisample::base
