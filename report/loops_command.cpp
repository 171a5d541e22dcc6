#include <fmt/format.h>

#include <set>

#include "base/error.hpp"
#include "command.hpp"
#include "output/folded.hpp"
#include "output/report/reports.hpp"

namespace mpisample::report {
namespace {

/// For each stack, whether its innermost code is that of a matching function, or is inlined into one.
std::vector<bool> stacks_in(const model::Profile& profile, const std::string& function) {
    std::set<std::string> names;
    for (const model::Frame& frame : profile.frames) {
        if (frame.kind == model::FrameKind::code) names.insert(frame.name);
    }
    const std::vector<std::string> matches = analysis::match_functions({names.begin(), names.end()}, function);
    names = {matches.begin(), matches.end()};
    std::vector<bool> inside(profile.stacks.size());
    for (model::StackId stack = 1; stack < inside.size(); ++stack) {
        const model::Frame& frame = profile.frames[profile.stacks[stack].frame];
        inside[stack] = names.contains(frame.name) || (frame.inlined && inside[profile.stacks[stack].caller]);
    }
    return inside;
}

analysis::HotLoops loops_of(const model::Profile& profile, const std::string& function) {
    if (!function.empty()) {
        const std::vector<bool> inside = stacks_in(profile, function);
        return analysis::find_loops(profile, 1, [&](model::StackId stack) { return inside[stack]; });
    }
    const analysis::MpiStacks mpi(profile);
    return analysis::find_loops(profile, profile.quality.total / 1000, [&](model::StackId stack) {
        return mpi.state({.stack = stack}) == analysis::State::compute;
    });
}

}  // namespace

void add_loops_command(CLI::App& app) {
    struct Options : CommonOptions {
        std::string function;
        output::LoopOptions loops;
    };
    auto options = std::make_shared<Options>();
    CLI::App& command = *app.add_subcommand("loops", "The hot loops, their vector width, and what holds them up");
    command.add_option("--function", options->function, "Only those of this function, with its instructions")
        ->type_name("NAME");
    add_top_option(command, options->loops.top);
    add_table_options(command, *options);
    command.footer("Examples:\n  mpisample-report loops\n  mpisample-report loops --function smooth run.data");
    command.callback([options] {
        options->loops.json = options->json;
        options->loops.with_instructions = !options->function.empty();
        const model::Profile profile = options->load_samples();
        analysis::HotLoops hot = loops_of(profile, options->function);
        for (const auto& [path, cause] : hot.unread)
            base::tell(fmt::format("loops of {} are missing: {}", output::printable(path), cause));
        if (options->loops.with_instructions && hot.codes.empty() && hot.unread.empty()) {
            throw base::Error(
                fmt::format("'{}' has no samples in its own instructions. `mpisample-report callgraph "
                            "--function` shows its callees",
                            options->function));
        }
        analysis::name_loops(profile, hot);
        options->print(output::loop_report(profile, hot, options->loops));
    });
}

}  // namespace mpisample::report
