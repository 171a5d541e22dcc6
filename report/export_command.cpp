#include <map>

#include "command.hpp"
#include "output/export/exports.hpp"
#include "output/otf2/otf2.hpp"

namespace mpisample::report {
namespace {

using Exporter = void (*)(const analysis::Run&, const analysis::Selection&, analysis::View, const std::string& path);

/// Views shape sampled stacks, and OTF2 holds none.
void export_otf2_in_any_view(const analysis::Run& run, const analysis::Selection& selection, analysis::View /*view*/,
                             const std::string& folder) {
    output::export_otf2(run, selection, folder);
}

const std::map<std::string, Exporter>& exporters() {
    static const std::map<std::string, Exporter> by_format{
        {"otf2", export_otf2_in_any_view},
        {"perfetto", output::export_perfetto},
        {"pprof", output::export_pprof},
        {"speedscope", output::export_speedscope},
    };
    return by_format;
}

}  // namespace

void add_export_command(CLI::App& app) {
    struct Options : CommonOptions {
        std::string format;
        analysis::View view = analysis::View::expert;
    };
    auto options = std::make_shared<Options>();
    std::string formats;
    for (const auto& [name, exporter] : exporters()) formats += (formats.empty() ? "" : "|") + name;
    CLI::App& command = *app.add_subcommand("export", "The run in another viewer's format");
    command.add_option("--format", options->format, "The viewer")
        ->required()
        ->check(CLI::IsMember(exporters()))
        ->option_text(formats);
    analysis::add_view_option(command, options->view);
    add_input_options(command, *options);
    command.footer(
        "Examples:\n  mpisample-report export --format pprof -o run.pb.gz\n"
        "  mpisample-report export --format otf2 -o folder\n"
        "  mpisample-report export --format perfetto --ranks 0-7 --view user -o run.json");
    command.callback([options] {
        options->refuse_terminal();
        exporters().at(options->format)(options->find_run(), options->selection, options->view, options->output);
    });
}

}  // namespace mpisample::report
