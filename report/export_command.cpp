#include <map>

#include "command.hpp"
#include "output/export/exports.hpp"
#include "output/otf2/otf2.hpp"

namespace mpisample::report {
namespace {

using Exporter = void (*)(const CommonOptions& options, analysis::View view);

/// --view is ignored: it applies to sampled stacks, and OTF2 holds none.
void to_otf2(const CommonOptions& options, analysis::View /*view*/) {
    output::export_otf2(options.load({.samples = false, .calls = true}), options.output);
}

void to_perfetto(const CommonOptions& options, analysis::View view) {
    CommonOptions whole_time = options;
    whole_time.selection.time = model::TimeKind::wall;
    output::export_perfetto({whole_time.load({.calls = true}), view}, options.output);
}

void to_pprof(const CommonOptions& options, analysis::View view) {
    output::export_pprof({options.load_samples(), view}, options.output);
}

void to_speedscope(const CommonOptions& options, analysis::View view) {
    output::export_speedscope({options.load_samples(), view}, options.output);
}

const std::map<std::string, Exporter>& exporters() {
    static const std::map<std::string, Exporter> by_format{
        {"otf2", to_otf2},
        {"perfetto", to_perfetto},
        {"pprof", to_pprof},
        {"speedscope", to_speedscope},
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
    options::add_view_option(command, options->view);
    add_input_options(command, *options);
    command.footer(
        "Examples:\n  mpisample-report export --format pprof -o run.pb.gz\n"
        "  mpisample-report export --format otf2 -o folder\n"
        "  mpisample-report export --format perfetto --ranks 0-7 --view user -o run.json");
    command.callback([options] {
        options->refuse_terminal();
        exporters().at(options->format)(*options, options->view);
    });
}

}  // namespace mpisample::report
