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
        options->print(output::html_report(options->find_run(), options->selection));
    });
}

}  // namespace mpisample::report
