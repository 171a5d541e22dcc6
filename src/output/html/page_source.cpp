#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/numbering.hpp"
#include "output/folded.hpp"
#include "output/html/page_parts.hpp"
#include "output/html/page_text.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t most_source_bytes = 1'500'000, longest_source_line = 1000;
constexpr std::uint64_t lines_around = 3;

struct PageLine {
    analysis::LineCost wall, cpu;
};

/// The files that the page's functions are in, each read once.
class PageFiles {
public:
    PageFiles(const std::optional<SourcePlaces>& places, std::int64_t run_unix_ns)
        : places_(places), run_unix_ns_(run_unix_ns) {}

    const std::vector<std::string>& lines(const std::string& path) {
        const auto [entry, is_new] = lines_.try_emplace(path);
        if (!is_new || !places_) return entry->second;
        if (auto found = read_source(path, *places_, run_unix_ns_)) {
            entry->second = std::move(*found);
        } else {
            missing_.push_back(path);
        }
        return entry->second;
    }

    /// A distribution's libraries bring many relative paths that nobody expects to find.
    void tell_missing() {
        const auto is_relative = [](const std::string& path) { return !path.starts_with('/'); };
        const bool found_any = missing_.size() < lines_.size();
        if (found_any || !std::ranges::all_of(missing_, is_relative)) std::erase_if(missing_, is_relative);
        if (missing_.empty()) return;
        tell_source_is_missing(missing_.front() +
                               (missing_.size() == 1 ? "" : fmt::format(" (and {} more)", missing_.size() - 1)));
    }

private:
    const std::optional<SourcePlaces>& places_;
    std::int64_t run_unix_ns_;
    std::map<std::string, std::vector<std::string>> lines_;
    std::vector<std::string> missing_;
};

Json lines_json(const analysis::SourceCost& wall, const analysis::SourceCost* cpu,
                const std::vector<std::string>& text) {
    std::map<std::uint64_t, PageLine> lines;
    for (const analysis::LineCost& cost : wall.lines) {
        lines[cost.line].wall = cost;
        if (cost.line == 0) continue;
        const std::uint64_t last = std::min<std::uint64_t>(text.size(), cost.line + lines_around);
        for (auto line = std::max<std::uint64_t>(cost.line, lines_around + 1) - lines_around; line <= last; ++line)
            lines.try_emplace(line);
    }
    if (cpu != nullptr) {
        for (const analysis::LineCost& cost : cpu->lines) lines[cost.line].cpu = cost;
    }
    Json rows = Json::array();
    for (const auto& [line, costs] : lines) {
        rows.push_back({line, costs.wall.total, costs.wall.self, costs.cpu.total, costs.cpu.self});
        if (line >= 1 && line <= text.size())
            rows.back().push_back(cut_short(printable(text[line - 1]), longest_source_line));
    }
    return rows;
}

}  // namespace

Json page_source(const model::Profile& profile, const analysis::Details& details, const std::vector<std::string>& names,
                 const std::optional<SourcePlaces>& places) {
    std::map<std::string_view, std::size_t> name_numbers;
    for (std::size_t number = 0; number < names.size(); ++number) name_numbers.emplace(names[number], number);
    std::map<std::pair<std::string_view, std::string_view>, const analysis::SourceCost*> on_cpu;
    for (const analysis::SourceCost& cost : details.cpu_lines) on_cpu[{cost.function, cost.file}] = &cost;

    PageFiles files(places, profile.run.start_unix_ns);
    base::Numbering<std::string> paths;
    Json listings = Json::array();
    std::size_t bytes = 0;
    for (const analysis::SourceCost& cost : details.wall_lines) {
        if (!name_numbers.contains(cost.function)) continue;
        const auto cpu = on_cpu.find({cost.function, cost.file});
        const std::size_t known_paths = paths.size();
        Json listing{{"name", name_numbers.at(cost.function)},
                     {"file", paths.number(printable(cost.file))},
                     {"lines", lines_json(cost, cpu == on_cpu.end() ? nullptr : cpu->second, files.lines(cost.file))}};
        bytes += script_safe_json(listing).size() + (paths.size() > known_paths ? cost.file.size() : 0);
        if (bytes > most_source_bytes) break;
        listings.push_back(std::move(listing));
    }
    files.tell_missing();
    return {{"files", paths.keys()},
            {"listings", std::move(listings)},
            {"has_text", places.has_value()},
            {"is_whole", bytes <= most_source_bytes}};
}

}  // namespace mpisample::output
