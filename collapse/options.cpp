#include "options.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <sstream>
#include "base/error.hpp"
#include "base/text.hpp"
#include "options/choices.hpp"
#include "output/output_file.hpp"
#include "runtimes/launchers.hpp"

namespace mpisample::collapse {
namespace {

constexpr const char* examples = R"(Examples:
  mpisample-collapse | flamegraph.pl > flame.svg
  mpisample-collapse --by rank --ranks 0-3 --time wall -o ranks.folded
  mpisample-collapse --view mpi --from 10 --to 20 results/
  srun -n 64 mpisample-collapse --shard auto -o part.%r.folded
  mpisample-collapse part.*.folded > all.folded

The exit status is 0 with a result, 1 without one, and 2 for a wrong command line.)";

std::vector<Root> parse_roots(const std::vector<std::string>& lists) {
    static const std::map<std::string_view, Root> known = {
        {"rank", Root::rank}, {"host", Root::host}, {"thread", Root::thread}};
    std::vector<Root> roots;
    for (const std::string& list : lists) {
        for (const std::string_view word : base::split(list, ',')) {
            const auto root = known.find(base::trim(word));
            if (root == known.end())
                throw base::UsageError(fmt::format("--by: '{}' is not rank, host or thread.", word));
            if (std::find(roots.begin(), roots.end(), root->second) == roots.end()) roots.push_back(root->second);
        }
    }
    return roots;
}

model::Shard shard_from_launcher() {
    const runtimes::Identity identity = runtimes::identify();
    if (identity.launcher.empty()) return {};
    if (identity.rank >= identity.size) {
        throw base::UsageError("--shard auto: the launcher does not say how many tasks there are. Use --shard K/N.");
    }
    return {identity.rank, identity.size};
}

model::Shard parse_shard(const std::string& text) {
    if (text == "auto") return shard_from_launcher();
    const auto parts = base::split(text, '/');
    const auto index = base::parse_integer<std::uint32_t>(parts.front());
    const auto count = base::parse_integer<std::uint32_t>(parts.back());
    if (parts.size() != 2 || !index || !count || *index >= *count) {
        throw base::UsageError(fmt::format("--shard: '{}' is not auto or K/N, with K from 0 to N-1.", text));
    }
    return {*index, *count};
}

std::string expand_output(std::string_view pattern, std::uint32_t shard) {
    std::string path;
    while (!pattern.empty()) {
        const bool is_shard = pattern.starts_with("%r");
        path += is_shard ? std::to_string(shard) : std::string(1, pattern.front());
        pattern.remove_prefix(is_shard || pattern.starts_with("%%") ? 2 : 1);
    }
    return path;
}

/// Folded files have no ranks, threads or times. Options that need those are refused, since ignoring them would
/// mislead.
void check_folded_input(const CLI::App& app, const Options& options) {
    if (options.folded_paths.empty()) return;
    for (const char* name :
         {"--by", "--view", "--blame", "--critical-path", "--shard", "--list-runs", "--run", "--ranks", "--threads",
          "--time", "--from", "--to", "--region", "--metric", "--lines", "--no-inline"}) {
        if (app.count(name) == 0) continue;
        throw base::UsageError(
            fmt::format("{} needs sample files, and {} is not one. Folded files can only be merged: "
                        "give the option when you make them.",
                        name, options.folded_paths.front()));
    }
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv) {
    Options options;
    std::vector<std::string> paths, roots;
    std::string shard = "0/1", output;

    CLI::App app("Merges the samples that mpisample recorded, and prints folded stacks for flamegraph.pl.",
                 "mpisample-collapse");
    app.footer(examples);
    app.set_version_flag("--version", "mpisample-collapse " MPISAMPLE_VERSION);
    app.add_option("PATH", paths,
                   "An output folder, a run, sample files, or folded files to merge (default: mpisample.data)")
        ->option_text("...");
    app.add_option("-o,--output", output, "Write to FILE, in which %r is the shard")->option_text("FILE");
    app.add_option("--by", roots, "Put these root frames in front (default: all merged)")
        ->option_text("rank,host,thread")
        ->allow_extra_args(false);
    options::add_view_option(app, options.view);
    CLI::Option* const blame =
        app.add_flag("--blame", options.blame, "Charge waiting in MPI to the code with which it began");
    app.add_flag("--critical-path", options.critical_path, "Weigh stacks by their time on the critical path")
        ->excludes(blame);
    app.add_option("--shard", shard, "Take every Nth rank from K on; auto asks the launcher")->option_text("K/N|auto");
    app.add_flag("--list-runs", options.list_runs, "List the runs in the folder, oldest first");
    options::add_selection_options(app, options.selection);
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        std::ostringstream answer;
        app.exit(request, answer);
        output::write_file("-", answer.str());
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        throw base::UsageError(fmt::format("{}. See --help.", error.what()));
    }

    options.roots = parse_roots(roots);
    options.selection.shard = parse_shard(shard);
    options.output = expand_output(output, options.selection.shard.index);
    for (const std::string& path : paths) {
        (model::may_be_folded(path) ? options.folded_paths : options.sample_paths).push_back(path);
    }
    check_folded_input(app, options);
    if (options.selection.shard.count == 1) return options;

    if (options.charges()) {
        throw base::UsageError(fmt::format("{} compares all ranks, so it cannot be split with --shard.",
                                           options.blame ? "--blame" : "--critical-path"));
    }
    if (shard == "auto" && expand_output(output, 0) == expand_output(output, 1)) {
        throw base::UsageError("--shard auto needs a file for each task, as in -o part.%r.folded.");
    }
    return options;
}

}  // namespace mpisample::collapse
