#include "command.hpp"
#include "output/report/reports.hpp"

namespace mpisample::report {

void add_summary_command(CLI::App& app) {
    auto common = std::make_shared<CommonOptions>();
    auto options = std::make_shared<output::SummaryOptions>();
    CLI::App& command = *app.add_subcommand("summary", "What to fix, and where the time went");
    add_top_option(command, options->top);
    command.add_flag("--all", options->all, "Show every finding, and also the tables that have little to say");
    command.add_flag("--per-rank", options->per_rank, "Add a line for each rank");
    const CLI::Option* no_blame =
        command.add_flag("--no-blame")->description("Do not look for stragglers, which is faster on a large run");
    add_table_options(command, *common);
    command.footer("Examples:\n  mpisample-report\n  mpisample-report summary --per-rank --from 10 --to 20 run.data");
    command.callback([common, options, no_blame] {
        options->json = common->json;
        common->selection.symbols.lines = true;
        const model::Profile profile = common->load_samples();
        const auto summary = analysis::summarize(
            profile, analysis::MpiStacks(profile),
            no_blame->count() == 0 ? analysis::SummaryDepth::blame : analysis::SummaryDepth::samples);
        common->print(output::summary_report(profile, summary, *options));
    });
}

}  // namespace mpisample::report
