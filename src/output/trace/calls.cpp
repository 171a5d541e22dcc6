#include "output/trace/calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "output/trace/site_tables.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t rows_shown_by_default = 20;

bool is_inlined(const analysis::FunctionCalls& row) {
    return row.inlined_sites.value_or(0) != 0;
}

std::string notes_on_inlining(const analysis::CallTotals& totals) {
    const auto is_unknown = [](const analysis::FunctionCalls& row) {
        return row.function.kind == format::FunctionKind::code && !row.inlined_sites;
    };
    std::string text;
    if (std::ranges::any_of(totals.functions, is_inlined)) {
        text +=
            "[also inlined]: its inlined calls are not counted, so its figures are too low. Build with -fno-inline.\n";
    }
    if (std::ranges::any_of(totals.functions, is_unknown)) {
        text += "Inlined calls are not counted, and in files that were built without -g they cannot be marked.\n";
    }
    return text;
}

Table traced_functions_table(const analysis::CallTotals& totals) {
    const bool by_rank = !totals.functions.empty() && totals.functions.front().rank;
    Table table{"Traced calls",
                {{by_rank ? "rank" : "", by_rank ? "Rank" : "", ColumnKind::count},
                 {"calls", "Calls", ColumnKind::count},
                 {"total_s", "Total", ColumnKind::seconds},
                 {"self_s", "Self", ColumnKind::seconds},
                 {"mean_s", "Mean", ColumnKind::seconds},
                 {"ranks", by_rank ? "" : "Ranks", ColumnKind::count},
                 {"max_rank_total_s", by_rank ? "" : "Most in a rank", ColumnKind::seconds},
                 {"kind", ""},
                 {"library", ""},
                 {"", "In"},
                 {"", "Function"},
                 {"name", ""},
                 {"inlined_sites", "", ColumnKind::count}}};
    for (const analysis::FunctionCalls& row : totals.functions) {
        const model::TracedFunction& function = row.function;
        const std::string kind = kind_name(function.kind);
        table.rows.push_back({row.rank ? Cell(std::uint64_t{*row.rank}) : Cell(), row.calls, row.total_s, row.self_s,
                              row.calls != 0 ? Cell(row.total_s / static_cast<double>(row.calls)) : Cell(), row.ranks,
                              row.max_rank_total_s, kind, function.library,
                              function.library.empty() ? kind : function.library,
                              function.name + (is_inlined(row) ? " [also inlined]" : ""), function.name,
                              row.inlined_sites ? Cell(*row.inlined_sites) : Cell()});
    }
    return table;
}

Table patched_libraries_table(const analysis::CallTotals& totals) {
    Table table{
        "Chosen functions",
        {{"patched", "Patched", ColumnKind::count}, {"unpatched", "Left alone", ColumnKind::count}, {"path", "File"}}};
    for (const model::PatchedLibrary& library : totals.libraries) {
        table.rows.push_back({library.patched, std::uint64_t{library.skipped.size()}, library.path});
    }
    return table;
}

std::string patches_in_a_line(const analysis::CallTotals& totals) {
    std::uint64_t patched = 0;
    for (const model::PatchedLibrary& library : totals.libraries) patched += library.patched;
    return fmt::format("{} functions in {} files were patched: see --unpatched\n", patched, totals.libraries.size());
}

/// Rare reasons come first. Parts of other functions come last, as no call of them is missed.
Table unpatched_functions_table(const analysis::CallTotals& totals) {
    Table table{"Left alone, so their calls are not counted",
                {{"library", "In"}, {"reason", "Reason"}, {"name", "Function"}}};
    std::map<std::string, std::size_t> frequency;
    for (const model::PatchedLibrary& library : totals.libraries) {
        const std::string file(base::base_name(library.path));
        for (const auto& [function, reason] : library.skipped) {
            table.rows.push_back({file, reason, function});
            ++frequency[reason];
        }
    }
    std::ranges::stable_sort(table.rows, {}, [&](const std::vector<Cell>& row) {
        const auto& reason = std::get<std::string>(row[1]);
        return std::pair(reason == "not a function's entry", frequency[reason]);
    });
    return table;
}

std::string patches_text(const analysis::CallTotals& totals, bool all_unpatched) {
    if (totals.libraries.empty()) return "";
    const bool lists_libraries = all_unpatched || totals.libraries.size() <= rows_shown_by_default;
    std::string text = "\n" + (lists_libraries ? to_text(patched_libraries_table(totals)) : patches_in_a_line(totals));

    Table unpatched = unpatched_functions_table(totals);
    const std::size_t all = unpatched.rows.size();
    if (!all_unpatched) unpatched.rows.resize(std::min(all, rows_shown_by_default));
    if (all != 0) text += "\n" + to_text(unpatched);
    if (unpatched.rows.size() < all) text += fmt::format("and {} more: see --unpatched\n", all - unpatched.rows.size());
    return text;
}

}  // namespace

const char* kind_name(format::FunctionKind kind) {
    if (kind == format::FunctionKind::mpi) return "mpi";
    return kind == format::FunctionKind::region ? "region" : "function";
}

std::string calls_text(const analysis::CallTotals& totals, const analysis::CallSites& sites,
                       const CallsOptions& options) {
    Table functions = traced_functions_table(totals);
    if (!options.is_traced) functions.title = "MPI calls";
    std::string text = totals.functions.empty() ? "No traced function was called.\n" : to_text(functions);
    text += notes_on_inlining(totals) + patches_text(totals, options.all_unpatched);
    if (sites.sites.empty()) return text;
    text += '\n' + to_text(site_table(sites, options.top), screen_width);
    for (const std::string& note : site_notes(sites, options.top)) text += note + '\n';
    return text;
}

Table call_changes_table(std::span<const analysis::CallChange> changes) {
    Table table{"Traced calls by the change of their total time, summed over ranks",
                {{"total_change_s", "change", ColumnKind::seconds_change},
                 {"total_before_s", "before", ColumnKind::seconds},
                 {"total_after_s", "after", ColumnKind::seconds},
                 {"self_before_s", "self before", ColumnKind::seconds},
                 {"self_after_s", "self after", ColumnKind::seconds},
                 {"calls_before", "calls before", ColumnKind::count},
                 {"calls_after", "calls after", ColumnKind::count},
                 {"name", "function"}}};
    for (const auto& [name, calls, total, self] : changes) {
        table.rows.push_back({total[1] - total[0], total[0], total[1], self[0], self[1], calls[0], calls[1], name});
    }
    return table;
}

std::string calls_json(const analysis::CallTotals& totals, const analysis::CallSites& sites) {
    const format::TraceLosses& losses = totals.losses;
    return json_text(
        {{"functions", to_json(traced_functions_table(totals))},
         {"sites", sites_json(sites)},
         {"mpi_library",
          sites.library.empty() ? Json() : Json(sites.library.substr(0, sites.library.find_first_of(",\n")))},
         {"notes", site_notes(sites, SIZE_MAX)},
         {"libraries", to_json(patched_libraries_table(totals))},
         {"unpatched", to_json(unpatched_functions_table(totals))},
         {"filtered_calls", losses.filtered},
         {"dropped_calls", losses.dropped_at_limit + losses.dropped_in_ring},
         {"untimed_calls", losses.untimed},
         {"uncounted_calls", losses.uncounted}});
}

}  // namespace mpisample::output
