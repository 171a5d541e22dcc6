#include "base/error.hpp"
#include "command.hpp"
#include "output/report/reports.hpp"

namespace mpisample::report {

void add_source_command(CLI::App& app) {
    auto common = std::make_shared<CommonOptions>();
    auto options = std::make_shared<output::SourceOptions>();
    const auto add_mappings = [options](const std::vector<std::string>& mappings) {
        for (const std::string& mapping : mappings) {
            const std::size_t equals = mapping.find('=');
            if (equals == std::string::npos)
                throw base::UsageError("--source-map needs OLD=NEW, not '" + mapping + "'");
            options->path_map.emplace_back(mapping.substr(0, equals), mapping.substr(equals + 1));
        }
    };
    CLI::App& command = *app.add_subcommand("source", "The source lines of a function, with their time");
    command.add_option("FUNCTION", options->function, "A name, a part of one or a pattern")->required();
    command
        .add_option_function<std::vector<std::string>>("--source-map", add_mappings,
                                                       "What was built in the folder OLD is now in NEW")
        ->type_name("OLD=NEW")
        ->allow_extra_args(false);
    command.add_option("--source-dir", options->folders, "Look for the source files in this folder")
        ->type_name("DIR")
        ->allow_extra_args(false);
    command.add_option("--context", options->context, "Lines to show around each line with samples (default: 3)")
        ->option_text("N");
    add_table_options(command, *common);
    command.footer(
        "Examples:\n  mpisample-report source smooth\n"
        "  mpisample-report source 'grid::*' --source-map /build/src=src run.data");
    command.callback([common, options] {
        options->json = common->json;
        common->selection.symbols.lines = true;
        common->print(output::source_report(common->load_samples(), *options));
    });
}

}  // namespace mpisample::report
