#include <nlohmann/json.hpp>

#include "output/folded.hpp"
#include "output/report/cost_parts.hpp"

namespace mpisample::output {
namespace {

using analysis::Costs;

Cell cell_of(const std::optional<std::uint64_t>& number) {
    return number ? Cell(*number) : Cell();
}

Json json_of(const std::optional<std::uint64_t>& number) {
    return number ? Json(*number) : Json();
}

std::optional<std::uint64_t> peak_of(const analysis::RankCosts& rank) {
    return rank.memory ? std::optional(rank.memory->peak) : std::nullopt;
}

std::string main_cpus(const analysis::RankCosts& rank) {
    const auto& threads = rank.placement.threads;
    const auto busiest = std::ranges::max_element(threads, {}, &analysis::ThreadPlacement::demand);
    return busiest == threads.end() ? "" : busiest->cpus;
}

/// Finds the counters of cycles and instructions, under any of their names, to compute instructions per cycle.
class CycleCounters {
public:
    explicit CycleCounters(const std::vector<std::string>& names) {
        const auto find = [&](std::initializer_list<std::string_view> spellings) {
            return static_cast<std::size_t>(std::ranges::find_first_of(names, spellings) - names.begin());
        };
        cycles_ = find({"cycles", "cpu-cycles", "perf::cycles", "PERF_COUNT_HW_CPU_CYCLES", "UNHALTED_CORE_CYCLES"});
        instructions_ =
            find({"instructions", "perf::instructions", "PERF_COUNT_HW_INSTRUCTIONS", "INSTRUCTIONS_RETIRED"});
        present_ = std::max(cycles_, instructions_) < names.size();
    }

    explicit operator bool() const { return present_; }

    std::optional<double> ratio(const std::vector<std::uint64_t>& counts) const {
        if (!present_ || counts[cycles_] == 0) return std::nullopt;
        return share_of(counts[instructions_], counts[cycles_]);
    }

private:
    std::size_t cycles_, instructions_;
    bool present_;
};

Table counter_table(const Costs& costs) {
    const CycleCounters cycles(costs.counter_names);
    const bool scaled = std::ranges::any_of(costs.ranks, &analysis::RankCosts::counters_scaled);
    Table table{std::string("Counters, summed over ranks") + (scaled ? " and scaled for multiplexing" : ""), {}};
    for (const std::string& name : costs.counter_names)
        table.columns.push_back({printable(name), printable(name), ColumnKind::count});
    if (cycles) table.columns.push_back({"instructions_per_cycle", "IPC", ColumnKind::ratio});
    table.columns.push_back({"name", "function"});
    for (const auto& [name, counts] : costs.counters) {
        auto& row = table.rows.emplace_back(counts.begin(), counts.end());
        if (cycles) row.emplace_back();
        if (const auto ratio = cycles.ratio(counts)) row.back() = *ratio;
        row.emplace_back(name);
    }
    return table;
}

Table file_table(const model::Profile& profile, const Costs& costs) {
    const Measure measure(profile.run.header);
    Table table{"I/O by file",
                {{"share", "share", ColumnKind::share},
                 measure.column("mean", "mean"),
                 measure.column("total", ""),
                 {"name", ""},
                 {"", "file"}}};
    std::uint64_t all = 0;
    for (const analysis::FileCost& file : costs.files) all += file.weight;
    for (const auto& [path, weight] : costs.files) {
        // Cut a long path at its start, since its end says most.
        constexpr std::size_t longest = 90;
        const std::size_t cut = path.size() > longest ? path.find('/', path.size() - longest) : std::string::npos;
        const std::string name = path.empty() ? "[file not known]" : path;
        table.rows.push_back({share_of(weight, all), measure(weight) / static_cast<double>(profile.ranks.size()),
                              measure(weight), name, cut == std::string::npos ? name : "..." + path.substr(cut)});
    }
    return table;
}

Table variable_table(const model::Profile& profile, const Costs& costs) {
    Table table{"MPI's own variables",
                {{"largest", "largest", ColumnKind::count},
                 {"largest_at_s", "at", ColumnKind::seconds},
                 {"last", "last", ColumnKind::count},
                 {"rank", "rank", ColumnKind::count},
                 {"name", "variable"}}};
    for (std::size_t index = 0; index < costs.ranks.size(); ++index) {
        for (const auto& [name, largest, last, largest_at_ns] : costs.ranks[index].variables)
            table.rows.push_back({largest, static_cast<double>(largest_at_ns) / 1e9, last,
                                  std::uint64_t{profile.ranks[index].rank}, name});
    }
    std::ranges::stable_sort(table.rows, std::greater<>{},
                             [](const auto& row) { return std::get<double>(row.front()); });
    return table;
}

Table node_table(const Costs& costs) {
    Table table{
        "Nodes",
        {{"host", "host"}, {"ranks", "ranks", ColumnKind::count}, {"peak_rss_bytes", "memory", ColumnKind::bytes}}};
    for (const auto& [host, ranks, peaks] : costs.memory.nodes) table.rows.push_back({host, ranks, peaks});
    return table;
}

Json series_json(const analysis::Series& series) {
    Json points = Json::array();
    for (const auto& [time_ns, value] : series) points.push_back({static_cast<double>(time_ns) / 1e9, value});
    return points;
}

}  // namespace

Table library_table(const model::Profile& profile, const std::vector<analysis::LibraryCost>& libraries) {
    const Measure measure(profile.run.header);
    Table table{"Libraries by their own " + measure.noun() + ", summed over ranks",
                {{"share", "share", ColumnKind::share},
                 measure.column("self", "self"),
                 measure.column("unnamed", "no name"),
                 {"name", "library"},
                 {"named_caller", "nameless code is under"}}};
    for (const analysis::LibraryCost& library : libraries) {
        table.rows.push_back({share_of(library.weight, profile.quality.total), measure(library.weight),
                              measure(library.unnamed), library.name,
                              library.named_caller.empty() ? Cell() : Cell(library.named_caller)});
    }
    return table;
}

std::vector<KeyedTable> cost_tables(const model::Profile& profile, const analysis::Summary& summary) {
    const Costs& costs = summary.costs;
    const analysis::StateWeights totals = summary.state_totals();
    const bool files_matter = share_of(totals.of(analysis::State::io), totals.total()) >= 0.05;
    // If one library is nearly all of the program, the table adds nothing to that of the functions.
    const bool libraries_matter = std::ranges::any_of(costs.libraries, [&](const analysis::LibraryCost& library) {
        const double share =
            share_of(library.weight, profile.quality.total - std::min(profile.quality.total, totals.in_mpi()));
        return !library.is_program && !library.is_runtime && share_of(library.weight, profile.quality.total) >= 0.1 &&
               (share < 0.8 || 2 * library.unnamed > library.weight);
    });
    return {{"libraries", library_table(profile, costs.libraries), !libraries_matter},
            {"files", file_table(profile, costs), !files_matter},
            {"counters", counter_table(costs)},
            {"mpi_variables", variable_table(profile, costs)},
            {"nodes", node_table(costs), true}};
}

Table rank_cost_table(const model::Profile& profile, const Costs& costs) {
    Table table{"Memory, bytes and CPUs",
                {{"", "rank", ColumnKind::count},
                 {"", "peak", ColumnKind::bytes},
                 {"", "read", ColumnKind::bytes},
                 {"", "written", ColumnKind::bytes}}};
    for (const std::string& name : costs.counter_names)
        table.columns.push_back({"", printable(name), ColumnKind::count});
    table.columns.push_back({"", "CPUs"});
    for (std::size_t index = 0; index < costs.ranks.size(); ++index) {
        const analysis::RankCosts& rank = costs.ranks[index];
        if (!rank.memory) continue;
        std::vector<Cell> row{std::uint64_t{profile.ranks[index].rank}, cell_of(peak_of(rank)),
                              cell_of(rank.read_bytes), cell_of(rank.written_bytes)};
        for (const auto& count : rank.counters) row.push_back(cell_of(count));
        row.emplace_back(main_cpus(rank));
        table.rows.push_back(std::move(row));
    }
    return table;
}

Json efficiency_json(const std::optional<analysis::Efficiency>& efficiency) {
    const analysis::Efficiency known = efficiency.value_or(analysis::Efficiency());
    const auto if_known = [&](std::optional<double> share) { return efficiency && share ? Json(*share) : Json(); };
    return {{"parallel", if_known(known.parallel)},           {"load_balance", if_known(known.load_balance)},
            {"communication", if_known(known.communication)}, {"serialisation", if_known(known.serialisation)},
            {"transfer", if_known(known.transfer)},           {"openmp", if_known(known.openmp)}};
}

void add_costs_json(const model::Profile& profile, const Costs& costs, Json& summary) {
    summary["efficiency"] = efficiency_json(costs.efficiency);
    // With one rank these would be 100% by definition, even if its threads wait for each other.
    for (const char* key : {"parallel", "load_balance", "communication"}) {
        if (costs.ranks.size() == 1) summary["efficiency"][key] = nullptr;
    }
    Json& crowding = summary["shared_cpus"] = Json::array();
    for (const analysis::Crowding& group : costs.crowding) {
        if (group.unused_cpus == 0) continue;
        std::vector<std::uint32_t> ranks;
        for (const std::size_t index : group.ranks) ranks.push_back(profile.ranks[index].rank);
        crowding.push_back({{"host", printable(group.host)},
                            {"cpus", printable(group.cpus)},
                            {"ranks", ranks},
                            {"threads", group.threads},
                            {"waiting_share", group.waiting_share}});
    }
    const CycleCounters cycles(costs.counter_names);
    for (std::size_t index = 0; index < costs.ranks.size(); ++index) {
        const analysis::RankCosts& rank = costs.ranks[index];
        Json counters = Json::object(), threads = Json::array();
        std::vector<std::uint64_t> counts;
        for (std::size_t counter = 0; counter < rank.counters.size(); ++counter) {
            counts.push_back(rank.counters[counter].value_or(0));
            if (rank.counters[counter]) counters[printable(costs.counter_names[counter])] = counts.back();
        }
        for (const auto& thread : rank.placement.threads)
            threads.push_back({{"thread", thread.number}, {"cpus", printable(thread.cpus)}});
        Json& row = summary["ranks"][index];
        row["read_bytes"] = json_of(rank.read_bytes);
        row["written_bytes"] = json_of(rank.written_bytes);
        row["peak_rss_bytes"] = json_of(peak_of(rank));
        row["counters"] = counters;
        row["counters_scaled"] = rank.counters_scaled;
        if (const auto ratio = cycles.ratio(counts)) row["instructions_per_cycle"] = *ratio;
        row["cpus"] = threads.empty() ? Json() : Json(printable(main_cpus(rank)));
        row["threads"] = threads;
        row["over_time"] = {{"rss_bytes", series_json(rank.resident)},
                            {"read_bytes", series_json(rank.read)},
                            {"written_bytes", series_json(rank.written)}};
    }
}

}  // namespace mpisample::output
