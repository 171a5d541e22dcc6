#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "model/warnings.hpp"
#include "output/folded.hpp"
#include "output/html/page_parts.hpp"
#include "output/html/page_text.hpp"
#include "output/report/finding_texts.hpp"
#include "output/report/reports.hpp"
#include "output/report/summary_parts.hpp"
#include "output/trace/site_tables.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t page_table_rows = 50, most_column_bytes = 30'000;

std::string ranks_at(const model::Profile& profile, std::vector<std::uint32_t> places) {
    for (std::uint32_t& place : places) place = profile.ranks[place].rank;
    return model::describe_ranks(std::move(places));
}

Table direct_wait_table(const model::Profile& profile, std::span<const analysis::DirectWait> waits) {
    using Kind = analysis::DirectWait::Kind;
    Table table{
        "Who waits for whom",
        {{"", "share", ColumnKind::share}, {"", "waiting", ColumnKind::seconds}, {"", "who"}, {"", "for"}, {"", "in"}}};
    double all = 0;
    for (const analysis::DirectWait& wait : waits) all += wait.seconds;
    for (const auto& [kind, waiters, awaited, seconds] : waits) {
        table.rows.push_back({all > 0 ? seconds / all : 0.0, seconds, ranks_at(profile, waiters),
                              kind == Kind::any_source ? "any source" : ranks_at(profile, {awaited}),
                              kind == Kind::collectives ? "collectives"
                              : kind == Kind::finalize  ? "MPI_Finalize"
                                                        : "messages"});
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

/// What the tables of functions and libraries count. Only they follow --time.
std::string chosen_noun(const model::Profile& profile) {
    const Measure measure(profile.run.header);
    return measure.is_time() && profile.selection.time == model::TimeKind::cpu ? "CPU time" : printable(measure.noun());
}

/// What the shares in the table with this key are of.
std::string whole_of(std::string_view key, const model::Profile& profile) {
    if (key == "blame" || key == "waits" || key == "blamed_ranks") return "waiting";
    if (key == "openmp_serial") return "idling";
    if (key == "files") return "I/O";
    return key == "functions" || key == "libraries" ? chosen_noun(profile) : "all";
}

}  // namespace

Json page_table(Table table, std::string_view whole) {
    if (table.rows.empty()) return nullptr;
    keep_top(table, page_table_rows);
    Json columns = Json::array();
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
        const Column& column = table.columns[index];
        if (column.heading.empty()) continue;
        std::vector<std::string> cells;
        cells.reserve(table.rows.size());
        for (const auto& row : table.rows) cells.push_back(format_cell(row[index], column.kind));
        columns.push_back({{"heading", column.heading == "share" ? fmt::format("% of {}", whole) : column.heading},
                           {"is_text", column.kind == ColumnKind::text},
                           {"cells", page_texts(cells, most_column_bytes)}});
    }
    return {{"title", table.title}, {"columns", columns}};
}

Json page_tables(const model::Profile& profile, const analysis::Summary& summary, const analysis::CallSites& sites) {
    Json tables = Json::array();
    const auto add = [&](std::string_view key, Table table, const std::vector<std::string>& notes = {}) {
        if (table.rows.empty()) return;
        tables.push_back(page_table(std::move(table), whole_of(key, profile)));
        tables.back()["key"] = key;
        tables.back()["notes"] = page_texts(notes, most_column_bytes);
    };
    if (summary.hang && summary.hang->hung) {
        add("hang", hang_table(profile, *summary.hang));
        tables.back()["is_urgent"] = true;
    }
    for (KeyedTable& keyed : summary_tables(profile, summary)) {
        std::vector<std::string> notes;
        if (keyed.key == "call_sites" && !sites.sites.empty()) {
            // A site has a row for each size, and is shown with all of them or not at all.
            std::size_t shown = page_table_rows;
            while (shown > 1 && site_table(sites, shown).rows.size() > page_table_rows) --shown;
            keyed.table = site_table(sites, shown);
            notes = site_notes(sites, shown);
        }
        if (keyed.key == "functions") {
            // On the page, a function's "own" time is that of its frames in the flame graph. This is another figure.
            keyed.table.title = "Hottest functions outside MPI, by a rank's " + chosen_noun(profile);
            notes = {"A function includes the kernel's work for it, and pow includes all of libm under it."};
        }
        if (keyed.key == "states")
            std::erase_if(keyed.table.rows, [](const auto& row) { return row.front() == Cell(0.0); });
        add(keyed.key, std::move(keyed.table), notes);
        if (keyed.key != "blame" || !summary.blame || !summary.lateness) continue;
        add("waits", direct_wait_table(profile, summary.direct_waits));
        add("blamed_ranks", blamed_rank_table(profile, *summary.lateness, summary.blame->knows_causes));
    }
    return tables;
}

Json page_findings(const model::Profile& profile, const analysis::Summary& summary,
                   std::span<const analysis::Finding> findings) {
    using Kind = analysis::Finding::Kind;
    Json list = Json::array();
    for (const analysis::Finding& finding : findings) {
        const bool is_blame =
            finding.kind == Kind::imbalance || finding.kind == Kind::serial || finding.kind == Kind::late_progress;
        list.push_back({{"title", finding_title(finding)},
                        {"text", finding_text(profile, summary, finding)},
                        {"remedy", finding_remedy(finding)},
                        {"function", cut_short(printable(finding.function), 1000)},
                        {"view", is_blame                    ? "blame"
                                 : finding.is_within_ranks() ? "expert"
                                                             : "user"},
                        {"table", evidence_table(finding)}});
    }
    return list;
}

Json page_traffic(const analysis::TrafficBlocks& traffic) {
    if (traffic.cells.empty()) return nullptr;
    Json bytes = Json::array(), texts = Json::array();
    for (const analysis::Traffic& cell : traffic.cells) {
        bytes.push_back(cell.bytes);
        texts.push_back(cell.count == 0 ? ""
                                        : fmt::format("{} in {} messages",
                                                      format_bytes(static_cast<double>(cell.bytes)), cell.count));
    }
    return {{"labels", traffic.labels}, {"bytes", bytes}, {"texts", texts}};
}

}  // namespace mpisample::output
