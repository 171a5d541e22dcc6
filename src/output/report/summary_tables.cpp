#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "model/calls/counted_calls.hpp"
#include "output/report/cost_parts.hpp"
#include "output/report/openmp_parts.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::output {
namespace {

using analysis::state_count;
using analysis::state_names;

/// Makes the summary's tables. Most start with a quantity's spread over the ranks.
class SummaryTables {
public:
    SummaryTables(const model::Profile& profile, const analysis::Summary& summary)
        : profile_(profile), summary_(summary), measure_(profile.run.header), total_(summary.state_totals().total()) {}

    Table states() const {
        const std::string title = fmt::format("Split of each rank's {}: {} in MPI", measure_.noun(),
                                              format_share(share_of(summary_.state_totals().in_mpi(), total_)));
        Table table = spread_table(title, {{"state", ""}, {"", "state"}});
        for (std::size_t state = 0; state < state_count; ++state) {
            const auto [key, label] = state_names[state];
            add_row(table, summary_.states[state], total_, {std::string(key), std::string(label)});
        }
        return table;
    }

    Table tree() const {
        const auto brief = [](const std::string& name) {
            constexpr std::size_t longest_whole_name = 40;
            return name.size() <= longest_whole_name
                       ? name
                       : symbols::without_parameters(symbols::without_template_arguments(name));
        };
        Table table{fmt::format("The program's functions by their {} with callees", measure_.noun()),
                    {{"share", "share", ColumnKind::share},
                     measure_.column("mean", "mean"),
                     {"rest_share", "rest", ColumnKind::share},
                     {"depth", "", ColumnKind::count},
                     {"name", ""},
                     {"chain", ""},
                     {"", "function"}}};
        for (const auto& [depth, functions, total, self] : summary_.tree) {
            const std::string_view link = functions.size() > 2 ? " > ... > " : " > ";
            const std::string first =
                functions.size() > 1 ? cut_short(brief(functions.front()), 40) + std::string(link) : "";
            table.rows.push_back({share_of(total, total_), mean(total), share_of(self, total_), std::uint64_t{depth},
                                  functions.back(), fmt::format("{}", fmt::join(functions, " > ")),
                                  std::string(2 * std::size_t{depth}, ' ') + first + brief(functions.back())});
        }
        return table;
    }

    Table calls() const {
        Table table = spread_table("MPI calls", {{"wait_share", "waiting", ColumnKind::share},
                                                 {"transfer_share", "moving", ColumnKind::share},
                                                 {"reduce_share", "", ColumnKind::share},
                                                 {"name", "call"}});
        for (const auto& [name, time, states] : summary_.calls) {
            using analysis::State;
            add_row(
                table, time, total_,
                {share_of(states.of(State::mpi_wait), time.total), share_of(states.of(State::mpi_transfer), time.total),
                 share_of(states.of(State::mpi_reduce), time.total), name});
        }
        return table;
    }

    Table sites() const {
        Table table = spread_table(
            summary_.state_totals().in_gpu() == 0 ? "MPI call sites" : "MPI and GPU call sites",
            {{"call", "call"}, {"caller", ""}, {"file", ""}, {"line", "", ColumnKind::count}, {"", "called from"}});
        for (const auto& [call, caller, file, line, time] : summary_.sites) {
            if (file.empty()) {
                add_row(table, time, total_, {call, caller, {}, {}, caller});
            } else {
                add_row(table, time, total_,
                        {call, caller, file, std::uint64_t{line}, model::site_text(caller, file, line)});
            }
        }
        return table;
    }

    Table functions() const {
        const bool is_cpu_time = measure_.is_time() && profile_.selection.time == model::TimeKind::cpu;
        const std::string noun = is_cpu_time ? "CPU time" : measure_.noun();
        Table table = spread_table("Hottest functions outside MPI, by their own " + noun, {{"name", "function"}});
        for (const auto& [name, time] : summary_.functions) add_row(table, time, profile_.quality.total, {name});
        return table;
    }

    Table algorithms() const {
        Table table{"Collective algorithms",
                    {measure_.column("mean", "mean"), {"call", "call"}, {"algorithm", "algorithm"}}};
        for (const auto& cost : summary_.mechanisms.algorithms)
            table.rows.push_back({mean(cost.weight), cost.call, cost.algorithm});
        return table;
    }

    Table transports() const {
        Table table{"Transports",
                    {measure_.column("mean_transfer", "moving"),
                     measure_.column("mean_wait", "polling"),
                     {"name", "transport"}}};
        for (const auto& cost : summary_.mechanisms.transports) {
            table.rows.push_back({mean(cost.moving), mean(cost.polling), cost.name});
        }
        return table;
    }

    Table blame() const {
        const bool knows_cause = summary_.blame && summary_.blame->knows_causes;
        Table table{knows_cause ? "Code that made other ranks wait" : "Code that ran while other ranks waited",
                    {{"share", "share", ColumnKind::share},
                     measure_.column("caused_wait", "waiting"),
                     {"activity", "was"},
                     {"function", "in function"},
                     {"caller", "called from"}}};
        if (!summary_.lateness) return table;
        const std::uint64_t waiting = summary_.lateness->blamed;
        for (const auto& [function, caller, blocked, weight] : summary_.lateness->code) {
            table.rows.push_back(
                {share_of(weight, waiting), measure_(weight), blocked ? "blocked" : "running", function, caller});
        }
        return table;
    }

private:
    Table spread_table(std::string title, std::initializer_list<Column> more) const {
        Table table{std::move(title),
                    {{"share", "share", ColumnKind::share},
                     measure_.column("mean", "mean"),
                     measure_.column("min", "min"),
                     {"min_rank", "rank", ColumnKind::count},
                     measure_.column("max", "max"),
                     {"max_rank", "rank", ColumnKind::count}}};
        for (Column& column : std::span(table.columns).subspan(2)) {
            if (summary_.ranks.size() == 1) column.heading.clear();
        }
        table.columns.insert(table.columns.end(), more);
        return table;
    }

    void add_row(Table& table, const analysis::Spread& spread, std::uint64_t whole,
                 std::initializer_list<Cell> more) const {
        table.rows.push_back({share_of(spread.total, whole), mean(spread.total), measure_(spread.min),
                              std::uint64_t{spread.min_rank}, measure_(spread.max), std::uint64_t{spread.max_rank}});
        table.rows.back().insert(table.rows.back().end(), more);
    }

    double mean(std::uint64_t weight) const { return measure_(weight) / static_cast<double>(summary_.ranks.size()); }

    const model::Profile& profile_;
    const analysis::Summary& summary_;
    Measure measure_;
    std::uint64_t total_;
};

/// Whether a function that is hot by itself is missing from the tree.
bool has_hidden_hot_function(const model::Profile& profile, const analysis::Summary& summary) {
    const std::uint64_t all = std::max(profile.quality.total, summary.state_totals().total());
    return std::ranges::any_of(summary.functions, [&](const analysis::FunctionCost& function) {
        const auto shows_it = [&](const analysis::TreeRow& row) { return row.functions.back() == function.name; };
        return share_of(function.time.total, all) >= analysis::notable_share &&
               !function.name.starts_with("[OpenMP ") && std::ranges::none_of(summary.tree, shows_it);
    });
}

}  // namespace

Table rank_table(const model::Profile& profile, const analysis::Summary& summary) {
    const Measure measure(profile.run.header);
    Table table{"Ranks", {{"rank", "rank", ColumnKind::count}, {"elapsed_s", "elapsed", ColumnKind::seconds}}};
    for (std::size_t state = 0; state < state_count; ++state) {
        const auto [key, label] = state_names[state];
        table.columns.push_back(
            measure.column(std::string(key), std::string(summary.states[state].total != 0 ? label : "")));
    }
    table.columns.insert(table.columns.end(), {measure.column("preempted", ""),
                                               measure.column("system", ""),
                                               measure.column("mpi_init_finalize", ""),
                                               measure.column("caused_wait", "blamed for"),
                                               {"host", "host"}});
    for (std::size_t index = 0; index < summary.ranks.size(); ++index) {
        const model::Rank& rank = profile.ranks[index];
        const analysis::RankTimes& times = summary.ranks[index];
        std::vector<Cell> row{std::uint64_t{rank.rank}, static_cast<double>(rank.elapsed_ns) * 1e-9};
        for (const std::uint64_t weight : times.states) row.emplace_back(measure(weight));
        row.insert(row.end(), {measure(times.preempted), measure(times.system), measure(times.start_and_end),
                               summary.lateness ? Cell(measure(summary.lateness->caused[index])) : Cell(), rank.host});
        table.rows.push_back(std::move(row));
    }
    return table;
}

std::vector<KeyedTable> summary_tables(const model::Profile& profile, const analysis::Summary& summary) {
    const SummaryTables tables(profile, summary);
    const analysis::StateWeights totals = working_totals(summary);
    const auto is_small = [&](std::uint64_t weight, double least) { return share_of(weight, totals.total()) < least; };
    const auto moves_little = is_small(totals.in_mpi() - totals.of(analysis::State::mpi_wait), 0.1);
    const auto loses_little = [&](std::uint64_t weight) { return share_of(weight, summary.openmp.total) < 0.1; };
    std::vector<KeyedTable> all{
        {"states", tables.states()},
        {"tree", tables.tree()},
        {"blame", tables.blame(), !summary.lateness || is_small(summary.lateness->blamed, 0.05)},
        {"mpi_calls", tables.calls(), is_small(totals.in_mpi(), 0.05)},
        {"call_sites", tables.sites(), is_small(totals.in_mpi() + totals.in_gpu(), 0.2)},
        {"algorithms", tables.algorithms(), moves_little},
        {"transports", tables.transports(), moves_little},
        {"openmp_regions", openmp_region_table(profile, summary.openmp), loses_little(summary.openmp.waiting)},
        {"openmp_serial", openmp_serial_table(profile, summary.openmp), loses_little(summary.openmp.idle)},
        {"functions", tables.functions(), !has_hidden_hot_function(profile, summary)}};
    std::ranges::move(cost_tables(profile, summary), std::back_inserter(all));
    return all;
}

std::vector<Table> shortened(std::vector<KeyedTable>&& tables, std::size_t top, bool all) {
    std::vector<Table> result;
    for (auto& [key, table, is_minor] : tables) {
        if (is_minor && !all) continue;
        const bool is_whole = key == "states" || key == "tree";
        const double least = is_whole || all ? 0 : 0.01;
        if (table.columns.front().key == "share" && (is_whole || !all))
            std::erase_if(table.rows, [&](const auto& row) { return std::get<double>(row.front()) <= least; });
        if (!is_whole) keep_top(table, top);
        for (auto& row : table.rows) {
            for (Cell& cell : row) {
                if (auto* text = std::get_if<std::string>(&cell); text != nullptr && !is_whole)
                    *text = abbreviated(*text);
            }
        }
        if (!table.rows.empty()) result.push_back(std::move(table));
    }
    return result;
}

}  // namespace mpisample::output
