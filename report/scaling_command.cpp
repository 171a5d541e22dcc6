#include "base/error.hpp"
#include "base/transcript.hpp"
#include "command.hpp"
#include "output/html/pages.hpp"
#include "output/report/scaling_report.hpp"

namespace mpisample::report {

void add_scaling_command(CLI::App& app) {
    struct Options : CommonOptions {
        std::vector<std::string> runs;
        bool weak = false, html = false;
        std::size_t top = 10;
    };
    auto options = std::make_shared<Options>();
    CLI::App& command = *app.add_subcommand("scaling", "Speed-up over runs of different sizes, and what limits it");
    command.add_option("RUN", options->runs, "Two or more output folders or runs")->required();
    command.add_flag("--weak", options->weak, "The problem grows with the number of ranks");
    CLI::Option* const json = command.add_flag("--json", options->json, "Write JSON instead of text");
    command.add_flag("--html", options->html, "Write a page with charts instead of text")->excludes(json);
    add_top_option(command, options->top);
    add_sample_options(command, *options);
    command.footer(
        "Examples:\n  mpisample-report scaling n1.data n2.data n4.data\n"
        "  mpisample-report scaling --weak --region solve n*.data");
    command.callback([options] {
        if (options->runs.size() < 2) {
            throw base::UsageError(
                "scaling compares two or more runs. For those of one output folder, name their own folders in it");
        }
        std::optional<base::Transcript> warnings;
        if (options->html) {
            options->refuse_terminal();
            warnings.emplace();
        }
        std::vector<analysis::ScaledRun> runs;
        std::vector<std::vector<std::string>> commands;
        for (const std::string& path : options->runs) {
            options->paths = {path};
            const model::Profile profile = options->load_samples();
            if (profile.run.run_count > 1) throw base::Error(path + " mixes the files of several runs; name each run");
            runs.push_back(analysis::measure_scaled_run(path, profile));
            commands.push_back(profile.run.header.command);
        }
        const analysis::Scaling scaling = analysis::compare_scaling(std::move(runs), options->weak);
        options->print(warnings ? output::scaling_page(scaling, commands, warnings->texts())
                                : output::scaling_report(scaling, options->json, options->top));
    });
}

}  // namespace mpisample::report
