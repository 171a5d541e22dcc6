#pragma once

// One table, as aligned text and as JSON.

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <variant>
#include <vector>

namespace mpisample::output {

using Json = nlohmann::ordered_json;

enum class ColumnKind : std::uint8_t {
    text,
    count,           ///< A whole number.
    seconds,         ///< Shown with a unit that suits it.
    share,           ///< From 0 to 1, shown in percent.
    count_change,    ///< A count with its sign.
    seconds_change,  ///< Seconds with their sign.
    bytes,           ///< Shown with a unit that suits them.
    ratio,           ///< Shown with two decimals.
};

struct Column {
    std::string key;      ///< In JSON. Empty leaves the column out there.
    std::string heading;  ///< In text. Empty leaves the column out there.
    ColumnKind kind = ColumnKind::text;
};

/// Text may be any bytes. An empty cell is blank in text and null in JSON.
using Cell = std::variant<std::monostate, std::string, double, std::uint64_t>;

struct Table {
    std::string title;
    std::vector<Column> columns;
    std::vector<std::vector<Cell>> rows{};
};

/// `1.234 s`, `12.3 ms`, `4.5 us` or `67 ns`.
std::string format_seconds(double seconds);

/// `512 B` or `1.5 GiB`.
std::string format_bytes(double bytes);

/// `12.3%` for 0.123.
std::string format_share(double share);

/// Printable text on one line.
std::string format_cell(const Cell& cell, ColumnKind kind);

/// Keeps the first rows, and says so in the title if there were more.
void keep_top(Table& table, std::size_t rows);

constexpr std::size_t screen_width = 120;

/// The title, the headings and the rows. Put long text in the last column, which is never padded. Unless `width` is 0,
/// the longest texts are cut so that the rows fit it.
std::string to_text(const Table& table, std::size_t width = 0);

/// An array with one object for each row.
Json to_json(const Table& table);

/// Indented, with a last newline. Bytes that are not UTF-8 are replaced.
std::string json_text(const Json& value);

}  // namespace mpisample::output
