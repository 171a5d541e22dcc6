#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/report/call_graph.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "output/folded.hpp"
#include "output/report/measure.hpp"
#include "output/report/reports.hpp"

namespace mpisample::output {
namespace {

constexpr off_t largest_source = 64 << 20;

/// Where a source file may be today, the likeliest first.
std::vector<std::string> source_candidates(const std::string& path, const SourceOptions& options) {
    std::vector<std::string> candidates;
    for (auto [from, to] : options.path_map) {
        if (!from.ends_with('/')) from += '/';
        if (path.starts_with(from)) candidates.push_back(to + '/' + path.substr(from.size()));
    }
    for (const std::string& folder : options.folders) {
        const std::string rooted = '/' + path;
        for (auto slash = rooted.find('/'); slash != std::string::npos; slash = rooted.find('/', slash + 1)) {
            candidates.push_back(folder + rooted.substr(slash));
        }
    }
    candidates.push_back(path);
    return candidates;
}

std::string without_tabs(std::string_view line) {
    std::string text;
    for (const char byte : line.substr(0, line.find_last_not_of("\r \t") + 1)) {
        text += byte == '\t' ? std::string(8 - text.size() % 8, ' ') : std::string(1, byte);
    }
    return text;
}

/// The lines of a source file. None, with a message, if it cannot be found.
std::vector<std::string> read_source(const std::string& path, const SourceOptions& options, std::int64_t run_unix_ns) {
    for (const std::string& candidate : source_candidates(path, options)) {
        struct stat status {};
        if (stat(candidate.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > largest_source)
            continue;
        const auto contents = base::read_file(candidate);
        if (!contents) continue;
        if (status.st_mtime > run_unix_ns / base::ns_per_second) {
            base::tell(printable(candidate) + " is newer than the run, so its lines may have moved");
        }
        std::string_view text = *contents;
        if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
        if (text.ends_with('\n')) text.remove_suffix(1);
        std::vector<std::string> lines;
        for (const std::string_view line : base::split(text, '\n')) lines.push_back(without_tabs(line));
        return lines;
    }
    base::tell(
        fmt::format("cannot read {}; say where it is with --source-map OLD=NEW or --source-dir DIR", printable(path)));
    return {};
}

Table line_table(const analysis::SourceCost& cost, const std::vector<std::string>& source, const Measure& measure,
                 std::uint32_t context) {
    std::map<std::uint64_t, analysis::LineCost> shown;
    for (const analysis::LineCost& sampled : cost.lines) {
        shown[sampled.line] = sampled;
        if (sampled.line == 0) continue;
        const auto last = std::min<std::uint64_t>(source.size(), std::uint64_t{sampled.line} + context);
        for (std::uint64_t line = sampled.line - std::min(context, sampled.line - 1); line <= last; ++line) {
            shown.try_emplace(line);
        }
    }
    Table table{fmt::format("{} in {}: {}, summed over ranks", cost.function,
                            cost.file.empty() ? "an unknown file" : cost.file, measure.text(measure(cost.total))),
                {{"share", "share", ColumnKind::share},
                 measure.column("total", "total"),
                 measure.column("self", "self"),
                 {"line", "line", ColumnKind::count},
                 {"text", "source"}}};
    for (const auto& [line, sums] : shown) {
        const Cell text = line >= 1 && line <= source.size() ? Cell(source[line - 1]) : Cell();
        table.rows.push_back({share_of(sums.total, cost.total), measure(sums.total), measure(sums.self), line, text});
    }
    return table;
}

/// Lines without time read better with blanks than with zeros.
std::string listing(Table table) {
    for (auto& row : table.rows) std::ranges::replace(row, Cell(0.0), Cell());
    return to_text(table);
}

}  // namespace

std::string source_report(const model::Profile& profile, const SourceOptions& options) {
    const Measure measure(profile.run.header);
    const auto costs = analysis::source_costs(profile, options.function);
    if (costs.empty()) throw base::Error(fmt::format("'{}' has no time on the CPU; try --time wall", options.function));
    if (std::ranges::all_of(costs, [](const auto& cost) { return cost.file.empty(); })) {
        throw base::Error(
            fmt::format("{} has no line information; compile it with -g, or name its debug files with --debug-dir",
                        printable(costs.front().function)));
    }
    std::map<std::string, std::vector<std::string>> sources{{"", {}}};
    std::string text;
    Json functions = Json::array();
    for (const analysis::SourceCost& cost : costs) {
        if (!sources.contains(cost.file))
            sources[cost.file] = read_source(cost.file, options, profile.run.start_unix_ns);
        const Table table = line_table(cost, sources[cost.file], measure, options.context);
        text += (text.empty() ? "" : "\n") + listing(table);
        functions.push_back({{"name", printable(cost.function)},
                             {"file", printable(cost.file)},
                             {measure.key("total"), measure(cost.total)},
                             {"lines", to_json(table)}});
    }
    return options.json ? json_text({{"functions", functions}}) : text;
}

}  // namespace mpisample::output
