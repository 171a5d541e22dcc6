#include "base/error.hpp"
#include "command.hpp"
#include "output/report/reports.hpp"

namespace mpisample::report {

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
    add_top_option(command, options->diff.top);
    options::add_view_option(command, options->view);
    add_sample_options(command, *options);
    command.footer(
        "Examples:\n  mpisample-report diff before.data after.data\n"
        "  mpisample-report diff --folded before.data after.data | flamegraph.pl > change.svg");
    command.callback([options, &command] {
        if (options->folded && options->diff.json) throw base::UsageError("give either --folded or --json");
        if (options->folded && command.count("--view") == 0) options->view = analysis::View::expert;
        const auto load = [&](const std::string& path) {
            options->paths = {path};
            return analysis::ShownProfile(options->load_samples_or_folded(), options->view);
        };
        const analysis::ShownProfile before = load(options->before), after = load(options->after);
        const analysis::Compared runs{&before, &after};
        if (!options->folded) return options->print(output::diff_report(runs, analysis::compare(runs), options->diff));
        output::OutputFile file(options->output);
        output::write_folded_diff(runs, file);
        file.commit();
    });
}

}  // namespace mpisample::report
