#include "base/error.hpp"
#include "command.hpp"
#include "output/report/reports.hpp"

namespace mpisample::report {

void add_callgraph_command(CLI::App& app) {
    struct Options : CommonOptions {
        output::CallGraphOptions graph;
        analysis::View view = analysis::View::expert;
        std::optional<double> min_percent;
    };
    auto options = std::make_shared<Options>();
    CLI::App& command = *app.add_subcommand("callgraph", "Callers and callees, with self and total time");
    command.add_option("--function", options->graph.function, "Only this function: a name, a part of one or a pattern")
        ->type_name("NAME");
    command
        .add_option("--min-percent", options->min_percent, "Leave out what is smaller (default: 0.5, with --json 0)")
        ->check(CLI::Range(0.0, 100.0))
        ->option_text("PERCENT");
    options::add_view_option(command, options->view);
    add_table_options(command, *options);
    command.footer(
        "Examples:\n  mpisample-report callgraph --view user\n"
        "  mpisample-report callgraph --function opal_progress");
    command.callback([options] {
        options->graph.json = options->json;
        options->graph.min_percent = options->min_percent.value_or(options->json ? 0 : 0.5);
        const analysis::ShownProfile shown(options->load_samples_or_folded(), options->view);
        analysis::CallGraph graph = analysis::build_call_graph(shown);
        if (graph.total == 0) throw base::Error("no samples are left to show; try --time wall, or another --view");
        analysis::keep_functions(graph, options->graph.function, options->graph.min_percent);
        const auto libraries = analysis::library_costs(shown.profile(), shown.mpi());
        options->print(output::call_graph_report(shown.profile(), graph, libraries, options->graph));
    });
}

}  // namespace mpisample::report
