#include "base/transcript.hpp"
#include "command.hpp"
#include "output/html/pages.hpp"

namespace mpisample::report {
namespace {

/// The options and paths that were given, without -o and --ranks. The page adds its own of those two.
std::vector<std::string> repeatable_arguments(const CLI::App& command) {
    std::vector<std::string> words;
    for (const CLI::Option* option : command.get_options()) {
        if (option->check_lname("output") || option->check_lname("ranks")) continue;
        for (const std::string& value : option->results()) {
            if (option->nonpositional()) words.push_back(option->get_name());
            if (option->get_expected_max() > 0) words.push_back(value);
        }
    }
    return words;
}

}  // namespace

void add_html_command(CLI::App& app) {
    struct Options : CommonOptions {
        bool source = false;
        output::SourcePlaces places;
    };
    auto options = std::make_shared<Options>();
    CLI::App& command = *app.add_subcommand("html", "One page with the summary, flame graphs and the ranks over time");
    command.add_flag("--source", options->source, "Put the text of sampled source lines into the page");
    add_source_options(command, options->places);
    for (const char* name : {"--source-map", "--source-dir"}) command.get_option(name)->needs("--source");
    add_input_options(command, *options);
    command.footer(
        "Examples:\n  mpisample-report html -o report.html\n  mpisample-report html --source -o report.html run.data");
    command.callback([options, &command] {
        options->refuse_terminal();
        options->selection.symbols.lines = true;
        const base::Transcript warnings;
        // Waits, blame and the picture each need all ranks before the next can begin.
        constexpr std::uint64_t kept_bytes = 256 << 20;
        const model::Profile profile = options->load_samples({.calls = true, .kept_bytes = kept_bytes});
        const analysis::MpiStacks mpi(profile);
        const analysis::Summary summary = analysis::summarize(profile, mpi, analysis::SummaryDepth::direct_waits);
        options->print(
            output::run_page(profile, mpi, summary, analysis::find_details(profile, summary),
                             {warnings.texts(), options->source ? std::optional(options->places) : std::nullopt,
                              repeatable_arguments(command)}));
    });
}

}  // namespace mpisample::report
