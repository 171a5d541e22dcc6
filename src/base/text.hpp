#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mpisample::base {

/// Returns nothing unless the whole text is one number.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int radix = 10) {
    Integer value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, radix);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return value;
}

/// `1.5`, `200ms`, `3us`, `2m` or `1h` as nanoseconds; a bare number is seconds. Throws UsageError naming the option.
std::int64_t parse_duration(std::string_view text, std::string_view option);

/// `4096`, `64K`, `1.5MB` or `2GiB` as bytes, in powers of 1024. Throws UsageError naming the option.
std::uint64_t parse_size(std::string_view text, std::string_view option);

/// The pieces between the separators, including empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);

/// What follows the last slash.
constexpr std::string_view base_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

std::string_view trim(std::string_view text);
/// Such as `1 rank` or `4 ranks`.
std::string counted(std::uint64_t count, std::string_view noun);

std::string to_lower(std::string_view text);
std::string to_hex(std::span<const std::uint8_t> bytes);

/// The Levenshtein distance: how many characters must be added, removed or replaced to turn one text into the other.
std::size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace mpisample::base
