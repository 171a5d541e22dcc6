#include "base/error.hpp"
#include "command.hpp"
#include "output/report/reports.hpp"

namespace mpisample::report {
namespace {

output::CallChanges changes_of_calls(const model::Profile& before, const model::Profile& after) {
    output::CallChanges changes;
    if (before.has_calls && after.has_calls)
        changes.traced = compare_calls(analysis::total_calls(before, false), analysis::total_calls(after, false));
    if (before.selection.is_whole_run()) {
        const analysis::CallSites earlier = analysis::find_call_sites(before, {}),
                                  later = analysis::find_call_sites(after, {});
        if (!earlier.sites.empty() && !later.sites.empty()) changes.sites = compare_sites(earlier, later);
    }
    if (changes.traced.empty() && changes.sites.empty() && !before.selection.function.empty()) {
        throw base::Error(
            "--function needs two runs with a counted or traced call of that function; `mpisample-report calls` "
            "lists those of a run");
    }
    return changes;
}

}  // namespace

void add_diff_command(CLI::App& app) {
    struct Options : CommonOptions {
        std::string before, after;
        output::DiffOptions diff;
        bool folded = false;
        analysis::View view = analysis::View::user;
    };
    auto options = std::make_shared<Options>();
    CLI::App& command = *app.add_subcommand("diff", "What changed between two runs");
    command.add_option("BEFORE", options->before, "An output folder, one run, a sample file or a folded file")
        ->required();
    command.add_option("AFTER", options->after, "The same")->required();
    command.add_flag("--json", options->diff.json, "Write JSON instead of text");
    command.add_flag("--folded", options->folded,
                     "Write stacks with two counts for flamegraph.pl; --view is then expert");
    command
        .add_option("--function", options->selection.function,
                    "Of the counted and traced calls, compare only those of this function or glob, and their callees")
        ->type_name("NAME")
        ->excludes("--folded");
    add_top_option(command, options->diff.top);
    options::add_view_option(command, options->view);
    add_sample_options(command, *options);
    command.footer(
        "Examples:\n  mpisample-report diff before.data after.data\n"
        "  mpisample-report diff --function MPI_Alltoall pairwise.data bruck.data\n"
        "  mpisample-report diff --folded before.data after.data | flamegraph.pl > change.svg");
    command.callback([options, &command] {
        if (options->folded && options->diff.json) throw base::UsageError("give either --folded or --json");
        if (options->folded && command.count("--view") == 0) options->view = analysis::View::expert;
        const auto load = [&](const std::string& path) {
            options->paths = {path};
            return analysis::ShownProfile(options->load_samples_or_folded({.calls = !options->folded}), options->view);
        };
        const analysis::ShownProfile before = load(options->before), after = load(options->after);
        const analysis::Compared runs{&before, &after};
        if (!options->folded) {
            const auto calls = changes_of_calls(before.profile(), after.profile());
            return options->print(output::diff_report(runs, analysis::compare(runs), calls, options->diff));
        }
        output::OutputFile file(options->output);
        output::write_folded_diff(runs, file);
        file.commit();
    });
}

}  // namespace mpisample::report
