#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/report/call_graph.hpp"
#include "base/error.hpp"
#include "output/folded.hpp"
#include "output/report/measure.hpp"
#include "output/report/reports.hpp"

namespace mpisample::output {
namespace {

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

std::string source_report(const model::Profile& profile, const std::vector<analysis::SourceCost>& costs,
                          const SourceOptions& options) {
    const Measure measure(profile.run.header);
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
        if (!sources.contains(cost.file)) {
            const auto lines = read_source(cost.file, options.places, profile.run.start_unix_ns);
            if (!lines) tell_source_is_missing(cost.file);
            sources[cost.file] = lines.value_or(std::vector<std::string>());
        }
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
