#include "output/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/unicode.hpp"
#include "output/folded.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::output {
namespace {

/// No column is padded beyond this. A longer cell shifts only the rest of its own row.
constexpr std::size_t widest_column = 48;

std::string format_number(double number, ColumnKind kind) {
    switch (kind) {
        case ColumnKind::seconds: return format_seconds(number);
        case ColumnKind::share: return format_share(number);
        case ColumnKind::seconds_change: return (number > 0 ? "+" : "") + format_seconds(number);
        case ColumnKind::count_change: return fmt::format("{:+.0f}", number);
        case ColumnKind::bytes: return format_bytes(number);
        case ColumnKind::ratio: return fmt::format("{:.2f}", number);
        default: return fmt::format("{:.0f}", number);
    }
}

/// Shortens a name to `width`. The parameters go first and then the middle, since its start and end identify it best.
std::string without_middle(std::string text, std::size_t width) {
    if (base::column_width(text) > width) text = symbols::without_parameters(text);
    if (base::column_width(text) <= width) return text;
    const std::size_t tail = (width - 3) / 3;
    std::size_t resume = text.size() - tail;
    while (resume < text.size() && (static_cast<unsigned char>(text[resume]) & 0xc0) == 0x80) ++resume;
    return std::string(base::first_bytes(text, width - 3 - tail)) + "..." + text.substr(resume);
}

/// The width to which text cells have to be cut for all rows to fit.
std::size_t longest_text(const Table& table, std::size_t width) {
    constexpr std::size_t shortest = 12;
    std::vector<std::size_t> texts;
    std::size_t fixed = 0;
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
        const Column& column = table.columns[index];
        if (column.heading.empty()) continue;
        std::size_t widest = base::column_width(column.heading);
        for (const auto& row : table.rows)
            widest = std::max(widest, base::column_width(format_cell(row.at(index), column.kind)));
        fixed += 2 + (column.kind == ColumnKind::text ? 0 : widest);
        if (column.kind == ColumnKind::text) texts.push_back(widest);
    }
    for (std::size_t longest = width; longest > shortest; --longest) {
        std::size_t needed = fixed;
        for (const std::size_t text : texts) needed += std::min(text, longest);
        if (needed <= width) return longest;
    }
    return shortest;
}

/// `longest` is 0 to leave texts whole.
void append_column(std::vector<std::string>& lines, const Table& table, std::size_t index, std::size_t longest) {
    const Column& column = table.columns[index];
    std::vector<std::string> cells{column.heading};
    for (const auto& row : table.rows) cells.push_back(format_cell(row.at(index), column.kind));
    std::size_t width = 0;
    for (auto& cell : cells) {
        if (longest != 0 && column.kind == ColumnKind::text) cell = without_middle(cell, longest);
        width = std::max(width, std::min(std::max(widest_column, longest), base::column_width(cell)));
    }
    for (std::size_t line = 0; line < lines.size(); ++line) {
        const std::string padding(width - std::min(width, base::column_width(cells[line])), ' ');
        lines[line] += "  " + (column.kind == ColumnKind::text ? cells[line] + padding : padding + cells[line]);
    }
}

Json cell_json(const Cell& cell, ColumnKind kind) {
    if (const auto* text = std::get_if<std::string>(&cell)) return printable(*text);
    if (const auto* count = std::get_if<std::uint64_t>(&cell)) return *count;
    const auto* number = std::get_if<double>(&cell);
    if (number == nullptr) return nullptr;
    if (kind == ColumnKind::count || kind == ColumnKind::count_change) return std::llround(*number);
    return std::round(*number * 1e9) / 1e9;
}

}  // namespace

std::string format_seconds(double seconds) {
    const double size = std::abs(seconds);
    if (size == 0) return "0";
    if (size >= 1000) return fmt::format("{:.0f} s", seconds);
    if (size >= 0.1) return fmt::format("{:.3f} s", seconds);
    if (size >= 1e-3) return fmt::format("{:.1f} ms", seconds * 1e3);
    return size >= 1e-6 ? fmt::format("{:.1f} us", seconds * 1e6) : fmt::format("{:.0f} ns", seconds * 1e9);
}

std::string format_bytes(double bytes) {
    if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
    constexpr std::string_view prefixes = "KMGTPE";
    std::size_t prefix = 0;
    for (bytes /= 1024; bytes >= 1024 && prefix + 1 < prefixes.size(); bytes /= 1024) ++prefix;
    return fmt::format("{:.1f} {}iB", bytes, prefixes[prefix]);
}

std::string format_share(double share) {
    return fmt::format("{:.1f}%", 100 * share);
}

std::string format_cell(const Cell& cell, ColumnKind kind) {
    if (const auto* text = std::get_if<std::string>(&cell)) return printable(*text);
    if (const auto* number = std::get_if<double>(&cell)) return format_number(*number, kind);
    const auto* count = std::get_if<std::uint64_t>(&cell);
    if (count != nullptr && kind == ColumnKind::bytes) return format_bytes(static_cast<double>(*count));
    return count != nullptr ? std::to_string(*count) : "";
}

void keep_top(Table& table, std::size_t rows) {
    if (table.rows.size() <= rows) return;
    table.title += fmt::format(" ({} of {})", rows, table.rows.size());
    table.rows.resize(rows);
}

std::string to_text(const Table& table, std::size_t width) {
    const std::size_t longest = width == 0 ? 0 : longest_text(table, width);
    std::vector<std::string> lines(table.rows.size() + 1);
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
        if (!table.columns[index].heading.empty()) append_column(lines, table, index, longest);
    }
    std::string text = table.title.empty() ? "" : printable(table.title) + '\n';
    for (const auto& line : lines) text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    return text;
}

Json to_json(const Table& table) {
    Json rows = Json::array();
    for (const auto& cells : table.rows) {
        Json& row = rows.emplace_back(Json::object());
        for (std::size_t index = 0; index < table.columns.size(); ++index) {
            const Column& column = table.columns[index];
            if (!column.key.empty()) row[column.key] = cell_json(cells.at(index), column.kind);
        }
    }
    return rows;
}

std::string json_text(const Json& value) {
    return value.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace mpisample::output
