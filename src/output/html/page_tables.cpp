#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "model/warnings.hpp"
#include "output/html/page_parts.hpp"
#include "output/html/page_text.hpp"
#include "output/report/reports.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t page_table_rows = 50, most_column_bytes = 30'000;

std::string ranks_at(const model::Profile& profile, std::vector<std::uint32_t> places) {
    for (std::uint32_t& place : places) place = profile.ranks[place].rank;
    return model::describe_ranks(std::move(places));
}

Table direct_wait_table(const model::Profile& profile, const analysis::Blame& blame, const analysis::Details& details) {
    using Kind = analysis::Wait::Kind;
    Table table{
        "Who waits for whom",
        {{"", "share", ColumnKind::share}, {"", "waiting", ColumnKind::seconds}, {"", "who"}, {"", "for"}, {"", "in"}}};
    const double period_s = profile.amount(1);
    for (const auto& [kind, waiters, awaited, amount] : details.waits) {
        const char *whom = "not known", *place = "";
        if (kind == Kind::peers) whom = "ranks that are not shown", place = "messages";
        if (kind == Kind::any_source) whom = "any source", place = "messages";
        if (kind == Kind::collective) whom = "each other", place = "collectives";
        if (kind == Kind::finalize) whom = "each other", place = "MPI_Finalize";
        table.rows.push_back({amount / std::max(amount, static_cast<double>(blame.waiting())), amount * period_s,
                              ranks_at(profile, waiters), awaited.empty() ? whom : ranks_at(profile, awaited), place});
    }
    return table;
}

Table blamed_rank_table(const model::Profile& profile, const analysis::Lateness& lateness, bool knows_cause) {
    Table table{knows_cause ? "Ranks with which the waiting began" : "Ranks that worked while others waited",
                {{"", "share", ColumnKind::share},
                 {"", "waiting", ColumnKind::seconds},
                 {"", "rank", ColumnKind::count},
                 {"", "host"}}};
    std::vector<std::size_t> order(profile.ranks.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater<>{}, [&](std::size_t index) { return lateness.caused[index]; });
    for (const std::size_t index : order) {
        const std::uint64_t caused = lateness.caused[index];
        if (caused == 0) break;
        table.rows.push_back({share_of(caused, lateness.blamed), profile.amount(caused),
                              std::uint64_t{profile.ranks[index].rank}, profile.ranks[index].host});
    }
    return table;
}

}  // namespace

Json page_table(Table table) {
    if (table.rows.empty()) return nullptr;
    keep_top(table, page_table_rows);
    Json columns = Json::array();
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
        const Column& column = table.columns[index];
        if (column.heading.empty()) continue;
        std::vector<std::string> cells;
        cells.reserve(table.rows.size());
        for (const auto& row : table.rows) cells.push_back(format_cell(row[index], column.kind));
        columns.push_back({{"heading", column.heading},
                           {"is_text", column.kind == ColumnKind::text},
                           {"cells", page_texts(cells, most_column_bytes)}});
    }
    return {{"title", table.title}, {"columns", columns}};
}

Json page_tables(const model::Profile& profile, const analysis::Summary& summary, const analysis::Details& details) {
    Json tables = Json::array();
    const auto add = [&](Table table) {
        if (!table.rows.empty()) tables.push_back(page_table(std::move(table)));
    };
    if (summary.hang && summary.hang->hung) {
        add(hang_table(profile, *summary.hang));
        tables.back()["is_urgent"] = true;
    }
    if (summary.blame && summary.lateness) {
        add(direct_wait_table(profile, *summary.blame, details));
        add(blamed_rank_table(profile, *summary.lateness, summary.blame->follows_partners()));
    }
    for (KeyedTable& keyed : summary_tables(profile, summary)) {
        if (keyed.key == "states")
            std::erase_if(keyed.table.rows, [](const auto& row) { return row.front() == Cell(0.0); });
        add(std::move(keyed.table));
    }
    return tables;
}

}  // namespace mpisample::output
