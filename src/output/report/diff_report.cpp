#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/report/call_graph.hpp"
#include "base/error.hpp"
#include "output/folded.hpp"
#include "output/report/reports.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

/// Something for the run before, and for the run after.
template <typename Value>
using BothRuns = std::array<Value, 2>;
using Compared = BothRuns<const analysis::ShownProfile*>;

/// The name of the profile's program, or nothing if it has several.
std::string only_program(const analysis::Profile& profile) {
    std::set<std::string> programs;
    for (const analysis::Frame& frame : profile.frames) {
        if (frame.kind == analysis::FrameKind::program) programs.insert(folded_name(frame));
    }
    return programs.size() == 1 ? *programs.begin() : "";
}

/// Both counts are in the periods of the run before. Two builds of different names get the later name.
std::string folded_diff(const Compared& runs) {
    const std::string program = only_program(runs[0]->profile()).empty() ? "" : only_program(runs[1]->profile());
    std::map<std::string, BothRuns<double>> stacks;
    for (std::size_t side = 0; side < runs.size(); ++side) {
        const analysis::Profile& profile = runs[side]->profile();
        const double scale = share_of(profile.run.header.period, runs[0]->profile().run.header.period);
        std::vector<std::string> names(profile.frames.size());
        std::ranges::transform(profile.frames, names.begin(), [&](const analysis::Frame& frame) {
            return frame.kind == analysis::FrameKind::program && !program.empty() ? program : folded_name(frame);
        });
        for (const analysis::Count& count : profile.counts) {
            std::string stack;
            for (const auto frame : runs[side]->frames(count)) stack += (stack.empty() ? "" : ";") + names[frame];
            if (!stack.empty()) stacks[stack][side] += scale * static_cast<double>(count.weight);
        }
    }
    std::string text;
    double carried = 0;
    for (const auto& [stack, counts] : stacks) {
        const double after = counts[1] == 0 ? 0 : std::max(0.0, std::round(counts[1] + carried));
        carried += counts[1] - after;
        text += fmt::format("{} {:.0f} {:.0f}\n", stack, counts[0], after);
    }
    return text;
}

Table state_changes(const Compared& runs, const Measure& measure) {
    Table table{"Split of each rank's " + measure.noun(),
                {measure.change_column("change", "change"),
                 measure.column("before", "before"),
                 measure.column("after", "after"),
                 {"state", ""},
                 {"", "state"}}};
    BothRuns<std::array<double, analysis::state_count>> means{};
    for (std::size_t side = 0; side < runs.size(); ++side) {
        const analysis::Profile& profile = runs[side]->profile();
        const Measure own(profile.run.header);
        for (const analysis::RankTimes& times : analysis::measure_ranks(profile, runs[side]->mpi())) {
            for (std::size_t state = 0; state < analysis::state_count; ++state) {
                means[side][state] += own(times.states[state]) / static_cast<double>(profile.ranks.size());
            }
        }
    }
    for (std::size_t state = 0; state < analysis::state_count; ++state) {
        const double before = means[0][state], after = means[1][state];
        const auto [key, label] = analysis::state_names[state];
        if (before + after > 0)
            table.rows.push_back({after - before, before, after, std::string(key), std::string(label)});
    }
    return table;
}

Table function_changes(const Compared& runs, const Measure& measure) {
    struct Change {
        BothRuns<double> self, total;
    };
    std::map<std::string, Change> by_name;
    for (std::size_t side = 0; side < runs.size(); ++side) {
        const Measure own(runs[side]->profile().run.header);
        for (const auto& function : analysis::build_call_graph(*runs[side]).functions) {
            by_name[function.name].self[side] = own(function.self);
            by_name[function.name].total[side] = own(function.total);
        }
    }
    std::vector<std::pair<std::string, Change>> changes(by_name.begin(), by_name.end());
    std::ranges::stable_sort(changes, std::greater<>{}, [](const auto& entry) {
        const auto& [self, total] = entry.second;
        return std::pair(std::abs(self[1] - self[0]), std::abs(total[1] - total[0]));
    });
    Table table{fmt::format("Functions by the change of their own {}, summed over ranks", measure.noun()),
                {measure.change_column("self_change", "change"),
                 measure.column("self_before", "before"),
                 measure.column("self_after", "after"),
                 measure.change_column("total_change", "with callees"),
                 measure.column("total_before", ""),
                 measure.column("total_after", ""),
                 {"name", "function"}}};
    for (const auto& [name, change] : changes) {
        const auto& [self, total] = change;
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
        const analysis::Profile& profile = run->profile();
        const bool is_folded = profile.ranks.empty();
        table.rows.push_back(
            {table.rows.empty() ? "before" : "after", is_folded ? Cell() : Cell(std::uint64_t{profile.ranks.size()}),
             is_folded ? Cell() : Cell(longest_elapsed_s(profile)), profile.quality.total, command_of(profile)});
    }
    return table;
}

}  // namespace

std::string diff_report(const analysis::ShownProfile& before, const analysis::ShownProfile& after,
                        const DiffOptions& options) {
    const Measure measure(before.profile().run.header);
    if (const auto other = Measure(after.profile().run.header).noun(); other != measure.noun()) {
        throw base::Error(fmt::format("cannot compare {} with {}; give two runs of one event, or two folded files",
                                      printable(measure.noun()), printable(other)));
    }
    const Compared runs{&before, &after};
    if (options.folded) return folded_diff(runs);
    const Table states = state_changes(runs, measure);
    Table functions = function_changes(runs, measure);
    if (options.json) {
        return json_text(
            {{"runs", to_json(compared_runs(runs))}, {"states", to_json(states)}, {"functions", to_json(functions)}});
    }
    keep_top(functions, options.top);
    return to_text(compared_runs(runs)) + (states.rows.empty() ? "" : '\n' + to_text(states)) + '\n' +
           to_text(functions);
}

}  // namespace mpisample::output
