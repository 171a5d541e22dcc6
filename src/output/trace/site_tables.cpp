#include "output/trace/site_tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "analysis/mpi_state/mpi_state.hpp"
#include "base/text.hpp"
#include "output/folded.hpp"
#include "runtimes/algorithm_settings.hpp"

namespace mpisample::output {
namespace {

using analysis::CallSite;
using analysis::SiteTotals;

std::string site_text(const CallSite::Place& place) {
    return model::site_text(place.caller, place.file, place.line);
}

std::string size_text(std::uint32_t size_class) {
    if (size_class == format::no_size_class) return "";
    const std::uint64_t least = format::least_bytes_of(size_class), most = format::most_bytes_of(size_class);
    if (most < 1024) return least == most ? fmt::format("{} B", least) : fmt::format("{}-{} B", least, most);
    const std::uint32_t unit = (size_class - 1) / 10;
    return fmt::format("{}-{} {}iB", least >> 10 * unit, 2 * (least >> 10 * unit), " KMGTPE"[unit]);
}

Cell algorithm_cell(const SiteTotals& totals) {
    return totals.algorithms.empty() ? Cell() : Cell(fmt::format("{}", fmt::join(totals.algorithms, ", ")));
}

Cell mean_cell(const SiteTotals& totals) {
    return totals.calls != 0 ? Cell(totals.total_s / static_cast<double>(totals.calls)) : Cell();
}

Json text_or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json sizes_json(const CallSite& site) {
    Table table{"",
                {{"min_bytes", "", ColumnKind::count},
                 {"max_bytes", "", ColumnKind::count},
                 {"calls", "", ColumnKind::count},
                 {"bytes", "", ColumnKind::count},
                 {"total_s", "", ColumnKind::seconds},
                 {"algorithm", ""}}};
    for (const auto& [size_class, totals] : site.sizes) {
        table.rows.push_back({format::least_bytes_of(size_class), format::most_bytes_of(size_class), totals.calls,
                              totals.bytes, totals.total_s, algorithm_cell(totals)});
    }
    return to_json(table);
}

}  // namespace

Table site_table(const analysis::CallSites& sites, std::size_t top) {
    const std::size_t shown = std::min(top, sites.sites.size());
    const bool by_rank = shown > 0 && sites.sites.front().place.rank;
    Table table{shown < sites.sites.size() ? fmt::format("MPI call sites ({} of {})", shown, sites.sites.size())
                                           : "MPI call sites",
                {{"", by_rank ? "rank" : "", ColumnKind::count},
                 {"", "total", ColumnKind::seconds},
                 {"", "calls", ColumnKind::count},
                 {"", "mean", ColumnKind::seconds},
                 {"", "bytes", ColumnKind::bytes},
                 {"", "size", ColumnKind::count},
                 {"", "algorithm"},
                 {"", "call"},
                 {"", "called from"}}};
    const auto add = [&](Cell rank, const SiteTotals& totals, Cell size, Cell algorithm, std::string call,
                         std::string from) {
        table.rows.push_back({std::move(rank), totals.total_s, totals.calls, mean_cell(totals),
                              totals.bytes != 0 ? Cell(totals.bytes) : Cell(), std::move(size), std::move(algorithm),
                              std::move(call), std::move(from)});
    };
    for (const CallSite& site : std::span(sites.sites).first(shown)) {
        const bool has_one_size = site.sizes.size() == 1 && site.sizes.begin()->second.calls == site.all.calls;
        add(site.place.rank ? Cell(std::uint64_t{*site.place.rank}) : Cell(), site.all,
            site.sizes.empty() ? ""
            : has_one_size     ? size_text(site.sizes.begin()->first)
                               : "all",
            has_one_size ? algorithm_cell(site.all) : Cell(), site.place.call,
            site_text(site.place) + (site.wrapper.empty() ? "" : " via " + site.wrapper) +
                (site.is_estimated ? " [estimated]" : ""));
        for (const auto& [size_class, totals] : site.sizes) {
            if (!has_one_size) add({}, totals, size_text(size_class), algorithm_cell(totals), "", "");
        }
        for (const CallSite::Line& line : site.python_lines) {
            table.rows.push_back(
                {{}, line.share * site.all.total_s, {}, {}, {}, {}, {}, {}, site_text(line.place) + " [estimated]"});
        }
    }
    return table;
}

std::vector<std::string> site_notes(const analysis::CallSites& sites, std::size_t top) {
    const auto shown = std::span(sites.sites).first(std::min(top, sites.sites.size()));
    std::vector<std::string> notes;
    if (sites.lag_s) {
        notes.push_back(fmt::format("The counts of ranks that still run, or were killed, lack up to their last {}.",
                                    format_seconds(std::max(0.0, *sites.lag_s))));
    }
    if (sites.uncounted != 0)
        notes.push_back(fmt::format("{} calls are left out, since a thread had too many sites.", sites.uncounted));
    if (std::ranges::any_of(shown, [](const auto& site) { return site.is_estimated || !site.python_lines.empty(); }))
        notes.emplace_back("[estimated]: only samples tell which line of Python has made a call.");
    if (std::ranges::any_of(shown, [](const CallSite& site) {
            return analysis::is_collective(site.place.call) && site.all.algorithms.empty();
        }))
        notes.emplace_back("A collective has no algorithm where the library's functions have no names that tell it.");
    const auto costliest = std::ranges::find_if(shown, [&](const CallSite& site) {
        return !runtimes::algorithm_setting(sites.library, site.place.call).empty();
    });
    if (costliest != shown.end()) {
        notes.push_back(fmt::format("Another algorithm for {}: {}", printable(costliest->place.call),
                                    runtimes::algorithm_setting(sites.library, costliest->place.call)));
        notes.push_back(fmt::format("The other collectives have settings alike, and {}.",
                                    runtimes::algorithm_choices(sites.library)));
    }
    return notes;
}

Json sites_json(const analysis::CallSites& sites) {
    Json all = Json::array();
    for (const CallSite& site : sites.sites) {
        Json& row = all.emplace_back();
        if (site.place.rank) row["rank"] = *site.place.rank;
        row.update({{"call", site.place.call},
                    {"caller", site.place.caller},
                    {"file", text_or_null(site.place.file)},
                    {"line", site.place.line != 0 ? Json(site.place.line) : Json()},
                    {"wrapper", text_or_null(site.wrapper)},
                    {"estimated", site.is_estimated},
                    {"calls", site.all.calls},
                    {"bytes", site.all.bytes},
                    {"total_s", site.all.total_s},
                    {"setting", text_or_null(runtimes::algorithm_setting(sites.library, site.place.call))},
                    {"sizes", sizes_json(site)}});
        for (const auto& [place, share] : site.python_lines) {
            row["python_lines"].push_back({{"caller", place.caller},
                                           {"file", place.file},
                                           {"line", place.line},
                                           {"total_s", share * site.all.total_s}});
        }
    }
    return all;
}

Table site_changes_table(std::span<const analysis::SiteChange> changes) {
    Table table{"MPI call sites and sizes by the change of their time, summed over ranks",
                {{"total_change_s", "change", ColumnKind::seconds_change},
                 {"total_before_s", "", ColumnKind::seconds},
                 {"total_after_s", "", ColumnKind::seconds},
                 {"calls_before", "", ColumnKind::count},
                 {"calls_after", "", ColumnKind::count},
                 {"mean_before_s", "a call before", ColumnKind::seconds},
                 {"mean_after_s", "after", ColumnKind::seconds},
                 {"min_bytes", "", ColumnKind::count},
                 {"max_bytes", "", ColumnKind::count},
                 {"", "size", ColumnKind::count},
                 {"algorithm_before", "algorithm before"},
                 {"algorithm_after", "after"},
                 {"call", "call"},
                 {"caller", ""},
                 {"file", ""},
                 {"line", "", ColumnKind::count},
                 {"", "called from"}}};
    for (const auto& [place, size_class, runs] : changes) {
        const auto& [before, after] = runs;
        const bool has_size = size_class != format::no_size_class;
        table.rows.push_back(
            {after.total_s - before.total_s, before.total_s, after.total_s, before.calls, after.calls,
             mean_cell(before), mean_cell(after), has_size ? Cell(format::least_bytes_of(size_class)) : Cell(),
             has_size ? Cell(format::most_bytes_of(size_class)) : Cell(), size_text(size_class), algorithm_cell(before),
             algorithm_cell(after), place.call, place.caller, place.file.empty() ? Cell() : Cell(place.file),
             place.line != 0 ? Cell(std::uint64_t{place.line}) : Cell(), site_text(place)});
    }
    return table;
}

}  // namespace mpisample::output
