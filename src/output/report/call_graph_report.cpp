#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "output/report/cost_parts.hpp"
#include "output/report/reports.hpp"

namespace mpisample::output {
namespace {

using analysis::CallGraph;

Table function_table(const CallGraph& graph, const Measure& measure) {
    Table table{"Functions, summed over ranks",
                {{"total_share", "share", ColumnKind::share},
                 measure.column("total", "total"),
                 measure.column("self", "self"),
                 {"module", "module"},
                 {"name", "function"}}};
    for (const auto& function : graph.functions) {
        table.rows.push_back({share_of(function.total, graph.total), measure(function.total), measure(function.self),
                              std::string(base::base_name(function.module)), function.name});
    }
    return table;
}

Json edges_json(const std::vector<CallGraph::Edge>& edges, const Measure& measure) {
    Table table{"", {{"name", ""}, measure.column("total", "")}};
    for (const auto& edge : edges) table.rows.push_back({edge.function, measure(edge.weight)});
    return to_json(table);
}

Table neighbour_table(const CallGraph::Function& function, const Measure& measure, double min_percent) {
    Table table{
        fmt::format("{}: {} in total", function.name, measure.text(measure(function.total))),
        {{"", "share", ColumnKind::share}, measure.column("", measure.noun()), {"", "relation"}, {"", "function"}}};
    const auto add = [&](std::uint64_t weight, const char* relation, const std::string& name) {
        if (weight > 0) table.rows.push_back({share_of(weight, function.total), measure(weight), relation, name});
    };
    const auto add_edges = [&](const std::vector<CallGraph::Edge>& edges, const char* relation) {
        std::uint64_t small = 0;
        for (const auto& [name, weight] : edges) {
            if (100 * share_of(weight, function.total) < min_percent) {
                small += weight;
            } else {
                add(weight, relation, name);
            }
        }
        add(small, relation, "[others]");
    };
    add_edges(function.callers, "called by");
    add(function.self, "self", "");
    add_edges(function.callees, "calls");
    return table;
}

}  // namespace

std::string call_graph_report(const model::Profile& profile, const CallGraph& graph,
                              const std::vector<analysis::LibraryCost>& library_costs,
                              const CallGraphOptions& options) {
    const Measure measure(profile.run.header);
    const Table table = function_table(graph, measure);
    Table libraries = library_table(profile, library_costs);
    if (options.json) {
        Json functions = to_json(table);
        for (std::size_t index = 0; index < functions.size(); ++index) {
            functions[index]["callers"] = edges_json(graph.functions[index].callers, measure);
            functions[index]["callees"] = edges_json(graph.functions[index].callees, measure);
        }
        return json_text({{measure.key("total"), measure(graph.total)},
                          {"functions", functions},
                          {"libraries", to_json(libraries)}});
    }
    std::string text = to_text(table);
    std::erase_if(libraries.rows,
                  [&](const auto& row) { return 100 * std::get<double>(row[0]) < options.min_percent; });
    if (options.function.empty() && !libraries.rows.empty()) text += '\n' + to_text(libraries, screen_width);
    for (const auto& function : graph.functions) {
        text += '\n' + to_text(neighbour_table(function, measure, options.min_percent));
    }
    return text;
}

}  // namespace mpisample::output
