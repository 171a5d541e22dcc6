#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <initializer_list>
#include <numeric>

#include "base/error.hpp"

namespace mpisample::base {
namespace {

struct Unit {
    std::string_view name;
    double factor;
};

std::optional<std::int64_t> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
    constexpr double largest = 4e18;  // Leaves room to add two of them.
    text = trim(text);
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || !(number >= 0)) return std::nullopt;
    const std::string suffix = to_lower(trim(text.substr(static_cast<std::size_t>(end - text.data()))));
    for (const Unit& unit : units) {
        if (unit.name == suffix && number * unit.factor <= largest) return std::llround(number * unit.factor);
    }
    return std::nullopt;
}

}  // namespace

std::int64_t parse_duration(std::string_view text, std::string_view option) {
    const auto ns = parse_quantity(
        text, {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}});
    if (ns) return *ns;
    throw UsageError(
        fmt::format("{}: '{}' is not a time. Write seconds, such as 1.5, or add us, ms, m or h.", option, text));
}

std::uint64_t parse_size(std::string_view text, std::string_view option) {
    std::string spelling = to_lower(trim(text));
    if (spelling.ends_with("b")) spelling.resize(spelling.size() - (spelling.ends_with("ib") ? 2 : 1));
    const auto bytes = parse_quantity(spelling, {{"", 1}, {"k", 0x1p10}, {"m", 0x1p20}, {"g", 0x1p30}, {"t", 0x1p40}});
    if (bytes) return static_cast<std::uint64_t>(*bytes);
    throw UsageError(fmt::format("{}: '{}' is not a size. Write bytes, or add K, M or G, as in 100M.", option, text));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (;;) {
        const std::size_t end = text.find(separator);
        pieces.push_back(text.substr(0, end));
        if (end == std::string_view::npos) return pieces;
        text.remove_prefix(end + 1);
    }
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    const std::size_t first = text.find_first_not_of(blanks);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

std::string to_lower(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return lower;
}

std::string to_hex(std::span<const std::uint8_t> bytes) {
    std::string hex;
    for (const std::uint8_t byte : bytes) hex += fmt::format("{:02x}", byte);
    return hex;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j < row.size(); ++j) {
            const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace mpisample::base
