#include "command.hpp"
#include "output/report/reports.hpp"

namespace mpisample::report {

void add_source_command(CLI::App& app) {
    auto common = std::make_shared<CommonOptions>();
    auto options = std::make_shared<output::SourceOptions>();
    CLI::App& command = *app.add_subcommand("source", "The source lines of a function, with their time");
    command.add_option("FUNCTION", options->function, "A name, a part of one or a pattern")->required();
    add_source_options(command, options->places);
    command.add_option("--context", options->context, "Lines to show around each line with samples (default: 3)")
        ->option_text("N");
    add_table_options(command, *common);
    command.footer(
        "Examples:\n  mpisample-report source smooth\n"
        "  mpisample-report source 'grid::*' --source-map /build/src=src run.data");
    command.callback([common, options] {
        options->json = common->json;
        common->selection.symbols.lines = true;
        const model::Profile profile = common->load_samples();
        common->print(output::source_report(profile, analysis::source_costs(profile, options->function), *options));
    });
}

}  // namespace mpisample::report
