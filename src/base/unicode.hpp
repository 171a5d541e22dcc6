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

/// The longest prefix of at most `size` bytes that does not split a UTF-8 character.
std::string_view first_bytes(std::string_view text, std::size_t size);

/// A space, a quotation mark or an invisible character from outside ASCII, as word processors put in.
bool is_typographic(char32_t code);

/// Strips a file's byte-order mark, and converts to UTF-8 if the mark says UTF-16. Returns nothing for invalid UTF-16.
std::optional<std::string> decode_text_file(std::string_view bytes);

}  // namespace mpisample::base
