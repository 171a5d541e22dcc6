#include "base/error.hpp"
#include "base/text.hpp"
#include "command.hpp"
#include "output/trace/calls.hpp"
#include "output/trace/function_graph.hpp"

namespace mpisample::report {

void add_calls_command(CLI::App& app) {
    struct Options : CommonOptions {
        analysis::SiteOptions sites;
        output::CallsOptions shown;
    };
    const auto options = std::make_shared<Options>();
    CLI::App* command = app.add_subcommand("calls", "Exact counts of MPI calls by site and size, and of traced calls");
    command
        ->add_option("--function", options->selection.function,
                     "Only calls of this function or glob, and their callees")
        ->type_name("NAME");
    command->add_flag("--by-rank", options->sites.by_rank, "Give each rank rows of its own");
    command->add_flag("--unpatched", options->shown.all_unpatched,
                      "List every chosen function that was left alone, with the reason");
    command
        ->add_option("--depth", options->sites.depth,
                     "Take the Nth caller for an MPI call's site (default: the first beyond wrappers)")
        ->option_text("N")
        ->check(CLI::Range(1, 100));
    add_top_option(*command, options->shown.top);
    add_table_options(*command, *options);
    command->footer("Examples:\n  mpisample-report calls\n  mpisample-report calls --json --ranks 0 --region solve");
    command->callback([options] {
        options->selection.symbols.lines = true;
        const model::Profile profile = options->load({.calls = true});
        options->shown.is_traced = profile.has_calls;
        if (!profile.has_calls) analysis::require_whole_run(options->selection);
        const analysis::CallSites sites =
            options->selection.is_whole_run() ? find_call_sites(profile, options->sites) : analysis::CallSites();
        analysis::CallTotals totals = profile.has_calls ? analysis::total_calls(profile, options->sites.by_rank)
                                                        : analysis::CallTotals{sites.functions, {}, {}};
        if (totals.functions.empty() && sites.sites.empty() && !options->selection.function.empty()) {
            throw base::Error("there is no call of " + options->selection.function +
                              "; without --function, all that was counted is listed");
        }
        if (!profile.has_calls && sites.sites.empty()) {
            throw base::Error(
                "this run has no counted or traced calls. Those of MPI, also with --trace-mpi, need an MPI that is "
                "linked dynamically. For others, record it with --trace PATTERN or --trace-config FILE");
        }
        analysis::mark_inlined_functions(profile, totals);
        if (options->selection.has_time_range()) {
            base::tell(
                "with --from or --to these are the timeline's calls that begin there: a fold counts as a whole, and "
                "calls that the timeline left out do not count");
        }
        options->print(options->json ? output::calls_json(totals, sites)
                                     : output::calls_text(totals, sites, options->shown));
    });
}

void add_graph_command(CLI::App& app) {
    struct Options : CommonOptions {
        output::GraphOptions graph;
        std::string min_duration = "0";
    };
    const auto options = std::make_shared<Options>();
    CLI::App* command = app.add_subcommand("graph", "Traced calls in order, indented and timed");
    command->add_option("--function", options->graph.function, "Only calls of this function or glob, and their callees")
        ->type_name("NAME");
    command->add_option("--depth", options->graph.depth, "Show only this many levels")
        ->type_name("N")
        ->check(CLI::NonNegativeNumber.description(""));
    command->add_option("--min-duration", options->min_duration, "Leave out shorter calls, as in 5us")
        ->type_name("TIME");
    command->add_option("--limit", options->graph.limit, "Show only each thread's first N outermost calls")
        ->type_name("N")
        ->check(CLI::NonNegativeNumber.description(""));
    command->add_option("--nth", options->graph.nth, "Show each thread's Nth outermost call; --limit adds later ones")
        ->type_name("N")
        ->check(CLI::PositiveNumber.description(""));
    command->add_flag("--slowest", options->graph.slowest, "Show each thread's slowest outermost call")
        ->excludes("--nth");
    add_table_options(*command, *options);
    command->footer(
        "Examples:\n  mpisample-report graph --ranks 0 --function MPI_Alltoall --limit 1\n"
        "  mpisample-report graph --function MPI_Alltoall --slowest\n"
        "  mpisample-report graph --from 2.5 --to 2.6 --min-duration 10us");
    command->callback([options, command] {
        options->graph.min_duration_ns = base::parse_duration(options->min_duration, "--min-duration");
        options->graph.json = options->json;
        if (command->count("--limit") == 0 && (options->graph.nth != 0 || options->graph.slowest))
            options->graph.limit = 1;
        const model::Profile profile = options->load_calls();
        output::OutputFile file(options->output);
        output::write_function_graph(profile, options->graph, file);
        file.commit();
    });
}

}  // namespace mpisample::report
