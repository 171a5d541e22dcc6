#include <nlohmann/json.hpp>

#include "output/folded.hpp"
#include "output/html/page_text.hpp"
#include "output/html/page_timeline.hpp"
#include "output/report/cost_parts.hpp"
#include "output/report/reports.hpp"

namespace mpisample::output {
namespace {

/// The page before and after its data.
constexpr std::string_view page_halves[] = {
#include "page_halves.inc"
};

constexpr std::size_t page_table_rows = 12, longest_page_cell = 300;

Json page_table(const Table& table) {
    Json columns = Json::array(), rows(table.rows.size(), Json::array());
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
        const Column& column = table.columns[index];
        if (column.heading.empty()) continue;
        columns.push_back({{"heading", column.heading}, {"is_text", column.kind == ColumnKind::text}});
        for (std::size_t row = 0; row < table.rows.size(); ++row) {
            rows[row].push_back(cut_short(format_cell(table.rows[row][index], column.kind), longest_page_cell));
        }
    }
    return {{"title", table.title}, {"columns", columns}, {"rows", rows}};
}

Json page_summary(const model::Profile& profile, const analysis::Summary& summary) {
    const Measure measure(profile.run.header);
    const analysis::StateWeights totals = summary.state_totals();
    Json states = Json::array(), tables = Json::array();
    for (std::size_t state = 0; state < analysis::state_count; ++state) {
        const auto [key, label] = analysis::state_names[state];
        states.push_back({{"key", key}, {"label", label}, {"share", share_of(totals[state], totals.total())}});
    }
    for (const Table& table : shortened(summary_tables(profile, summary), page_table_rows)) {
        tables.push_back(page_table(table));
    }
    std::string facts = run_facts(profile) + " · " + sample_facts(profile);
    for (const std::string& line : cost_facts(profile, summary)) facts += " · " + line;
    return {{"command", command_of(profile)},
            {"facts", facts},
            {"verdict", whole_verdict(profile, summary)},
            {"warnings", caveats(profile, summary)},
            {"states", states},
            {"tables", tables},
            {"weight", measure(1) / page_weights_per_period},
            {"event", measure.is_time() ? "" : printable(measure.noun())}};
}

}  // namespace

std::string html_report(const model::Profile& profile, const analysis::MpiStacks& mpi,
                        const analysis::Summary& summary) {
    Json data = page_summary(profile, summary);
    const PageStacks stacks(profile, mpi);
    const PageGrid grid(profile, summary, stacks.weights());
    stacks.add_to(data);
    add_page_timeline(profile, mpi, summary, stacks, grid, data);
    data["trace"] = page_trace(profile, grid);
    return std::string(page_halves[0]) + script_safe_json(data) + std::string(page_halves[1]);
}

}  // namespace mpisample::output
