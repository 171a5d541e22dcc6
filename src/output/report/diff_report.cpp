#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "output/folded.hpp"
#include "output/report/reports.hpp"
#include "output/report/summary_parts.hpp"
#include "output/trace/calls.hpp"
#include "output/trace/site_tables.hpp"

namespace mpisample::output {
namespace {

using analysis::Compared;

/// The name of the profile's program, or nothing if it has several.
std::string only_program(const model::Profile& profile) {
    std::set<std::string> programs;
    for (const model::Frame& frame : profile.frames) {
        if (frame.kind == model::FrameKind::program) programs.insert(folded_name(frame));
    }
    return programs.size() == 1 ? *programs.begin() : "";
}

Measure common_measure(const Compared& runs) {
    Measure measure(runs[0]->profile().run.header);
    if (const auto other = Measure(runs[1]->profile().run.header).noun(); other != measure.noun()) {
        throw base::Error(fmt::format("cannot compare {} with {}; give two runs of one event, or two folded files",
                                      printable(measure.noun()), printable(other)));
    }
    return measure;
}

Table state_changes(const analysis::Difference& difference, const Measure& measure) {
    Table table{"Split of each rank's " + measure.noun(),
                {measure.change_column("change", "change"),
                 measure.column("before", "before"),
                 measure.column("after", "after"),
                 {"state", ""},
                 {"", "state"}}};
    for (std::size_t state = 0; state < analysis::state_count; ++state) {
        const auto [before, after] = difference.states[state];
        const auto [key, label] = analysis::state_names[state];
        if (before + after > 0)
            table.rows.push_back({after - before, before, after, std::string(key), std::string(label)});
    }
    if (const auto [before, after] = difference.without_cpu; before + after > 0)
        table.rows.push_back({after - before, before, after, "preempted", "waiting for a CPU"});
    return table;
}

Table function_changes(const analysis::Difference& difference, const Measure& measure) {
    Table table{
        fmt::format("Functions by the change of their {}, own or in callees, summed over ranks", measure.noun()),
        {measure.change_column("self_change", "change"),
         measure.column("self_before", "before"),
         measure.column("self_after", "after"),
         measure.change_column("total_change", "with callees"),
         measure.column("total_before", ""),
         measure.column("total_after", ""),
         {"name", "function"}}};
    for (const auto& [name, self, total] : difference.functions) {
        table.rows.push_back({self[1] - self[0], self[0], self[1], total[1] - total[0], total[0], total[1], name});
    }
    return table;
}

Table compared_runs(const Compared& runs) {
    Table table{"",
                {{"side", "run"},
                 {"ranks", "ranks", ColumnKind::count},
                 {"elapsed_s", "elapsed", ColumnKind::seconds},
                 {"samples", "samples", ColumnKind::count},
                 {"command", "command"}}};
    for (const analysis::ShownProfile* run : runs) {
        const model::Profile& profile = run->profile();
        const bool is_folded = profile.ranks.empty();
        table.rows.push_back(
            {table.rows.empty() ? "before" : "after", is_folded ? Cell() : Cell(std::uint64_t{profile.ranks.size()}),
             is_folded ? Cell() : Cell(profile.elapsed_s()), profile.quality.total, command_of(profile)});
    }
    return table;
}

/// The caveats of both runs, each prefixed with "Before: " or "After: ".
std::vector<std::string> caveats_of_both(const Compared& runs) {
    std::vector<std::string> texts;
    for (std::size_t side = 0; side < runs.size(); ++side) {
        const model::Profile& profile = runs[side]->profile();
        if (profile.ranks.empty()) continue;
        analysis::Summary summary;
        summary.ranks = analysis::measure_ranks(profile, runs[side]->mpi());
        for (const std::string& text : caveats(profile, summary))
            texts.push_back((side == 0 ? "Before: " : "After: ") + text);
    }
    return texts;
}

}  // namespace

void write_folded_diff(const Compared& runs, OutputFile& file) {
    common_measure(runs);
    const std::string program = only_program(runs[0]->profile()).empty() ? "" : only_program(runs[1]->profile());
    FoldedStacks stacks;
    std::vector<analysis::BothRuns<double>> counts;
    for (std::size_t side = 0; side < runs.size(); ++side) {
        const model::Profile& profile = runs[side]->profile();
        const double scale = share_of(profile.run.header.period, runs[0]->profile().run.header.period);
        stacks.add_tree(runs[side]->tree(), program);
        for (const model::Count& count : profile.counts) {
            const auto shown = runs[side]->show(count);
            if (!shown) continue;
            const FoldedStacks::Id id = stacks.add(side, shown->stack, shown->kind);
            counts.resize(stacks.size());
            counts[id][side] += scale * static_cast<double>(count.weight);
        }
    }
    const auto ending = [&](FoldedStacks::Id id) {
        return counts[id][0] + counts[id][1] > 0 ? std::optional(std::string()) : std::nullopt;
    };
    double carried = 0;
    stacks.spell(ending, [&](std::string_view stack, FoldedStacks::Id id) {
        const auto [before, exact] = counts[id];
        const double after = exact == 0 ? 0 : std::max(0.0, std::round(exact + carried));
        carried += exact - after;
        file.write(stack);
        file.write(fmt::format(" {:.0f} {:.0f}\n", before, after));
    });
}

std::string diff_report(const Compared& runs, const analysis::Difference& difference, const CallChanges& call_changes,
                        const DiffOptions& options) {
    const Measure measure = common_measure(runs);
    const Table states = state_changes(difference, measure);
    Table functions = function_changes(difference, measure);
    Table calls = call_changes_table(call_changes.traced);
    Table sites = site_changes_table(call_changes.sites);
    const std::vector<std::string> warnings = caveats_of_both(runs);
    if (options.json) {
        return json_text({{"runs", to_json(compared_runs(runs))},
                          {"caveats", warnings},
                          {"states", to_json(states)},
                          {"functions", to_json(functions)},
                          {"sites", to_json(sites)},
                          {"calls", to_json(calls)}});
    }
    keep_top(functions, options.top);
    keep_top(sites, options.top);
    keep_top(calls, options.top);
    std::string text = to_text(compared_runs(runs)) + (warnings.empty() ? "" : "\n");
    for (const std::string& warning : warnings) text += paragraph(warning);
    return text + (states.rows.empty() ? "" : '\n' + to_text(states)) + '\n' + to_text(functions) +
           (sites.rows.empty() ? "" : '\n' + to_text(sites)) + (calls.rows.empty() ? "" : '\n' + to_text(calls));
}

}  // namespace mpisample::output
