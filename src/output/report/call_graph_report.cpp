#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/report/call_graph.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "output/report/cost_parts.hpp"
#include "output/report/reports.hpp"

namespace mpisample::output {
namespace {

using analysis::CallGraph;

void keep_chosen(CallGraph& graph, const CallGraphOptions& options) {
    if (options.function.empty()) {
        std::erase_if(graph.functions, [&](const CallGraph::Function& function) {
            return 100 * share_of(function.total, graph.total) < options.min_percent;
        });
        return;
    }
    std::vector<std::string> names(graph.functions.size());
    std::ranges::transform(graph.functions, names.begin(), &CallGraph::Function::name);
    names = analysis::match_functions(names, options.function);
    std::ranges::sort(names);
    std::erase_if(graph.functions,
                  [&](const auto& function) { return !std::ranges::binary_search(names, function.name); });
}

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

std::string call_graph_report(const analysis::ShownProfile& shown, const CallGraphOptions& options) {
    const Measure measure(shown.profile().run.header);
    CallGraph graph = analysis::build_call_graph(shown);
    if (graph.total == 0) throw base::Error("no samples are left to show; try --time wall, or another --view");
    keep_chosen(graph, options);
    const Table table = function_table(graph, measure);
    Table libraries = library_table(shown.profile(), analysis::library_costs(shown.profile(), shown.mpi()));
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
