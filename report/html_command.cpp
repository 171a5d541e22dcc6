#include "command.hpp"
#include "output/report/reports.hpp"

namespace mpisample::report {

void add_html_command(CLI::App& app) {
    auto options = std::make_shared<CommonOptions>();
    CLI::App& command = *app.add_subcommand("html", "One page with the summary, flame graphs and the ranks over time");
    add_input_options(command, *options);
    command.footer("Example:\n  mpisample-report html -o report.html");
    command.callback([options] {
        options->refuse_terminal();
        options->selection.symbols.lines = true;
        // Waits, blame and the picture each need all ranks before the next can begin.
        constexpr std::uint64_t kept_bytes = 256 << 20;
        const model::Profile profile = options->load_samples({.calls = true, .kept_bytes = kept_bytes});
        const analysis::MpiStacks mpi(profile);
        options->print(output::html_report(profile, mpi, analysis::summarize(profile, mpi, true)));
    });
}

}  // namespace mpisample::report
