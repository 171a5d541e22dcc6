#include <fmt/core.h>

#include <new>

#include "base/error.hpp"
#include "diagnostics.hpp"
#include "fold.hpp"
#include "output/folded.hpp"

namespace mpisample::collapse {
namespace {

void list_runs(const Options& options) {
    output::write_file(options.output, table_of_runs(analysis::list_runs(options.sample_paths)));
}

void merge_folded(const Options& options, output::FoldedStacks stacks) {
    if (stacks.empty()) throw base::Error("no samples were found: the folded files are empty.");
    std::uint64_t samples = 0;
    for (const auto& [stack, count] : stacks) samples += count;
    output::OutputFile file(options.output);
    output::write_folded(std::move(stacks), "", file);
    file.commit();
    base::tell(fmt::format("{} samples from {} folded {}", samples, options.folded_paths.size(),
                           options.folded_paths.size() == 1 ? "file" : "files"));
}

void collapse_samples(const Options& options, output::FoldedStacks stacks) {
    const analysis::Run run = analysis::find_run(options.sample_paths, options.selection);
    analysis::Profile profile = analysis::load_profile(run, options.selection);
    LineGroups groups = fold(profile, options);
    if (!stacks.empty()) groups.try_emplace("");  // Folded files and --by do not go together.

    // One shard of several may well be empty.
    if (groups.empty() && options.selection.shard.count == 1) throw base::Error(explain_no_stacks(profile, options));
    const output::StackSpeller speller(profile);
    output::OutputFile file(options.output);
    for (const auto& [roots, lines] : groups) {
        for (const Line& line : lines) stacks[speller.spell(line.stack, line.kind)] += line.weight;
        output::write_folded(std::exchange(stacks, {}), roots, file);
    }
    file.commit();
    tell_what_may_mislead(profile, options);
    if (!options.blame) tell_if_much_blocked(profile);
    tell_closing_line(profile);
}

void run_command(const Options& options) {
    if (options.list_runs) return list_runs(options);
    output::FoldedStacks stacks;
    for (const std::string& path : options.folded_paths) output::read_folded(path, stacks);
    if (options.sample_paths.empty() && !options.folded_paths.empty()) return merge_folded(options, std::move(stacks));
    collapse_samples(options, std::move(stacks));
}

}  // namespace
}  // namespace mpisample::collapse

int main(int argc, char** argv) {
    using namespace mpisample;
    try {
        if (const auto options = collapse::parse_options(argc, argv)) collapse::run_command(*options);
        return 0;
    } catch (const base::UsageError& error) {
        base::tell(error.what());
        return 2;
    } catch (const std::bad_alloc&) {
        base::tell("out of memory. Use fewer threads with -j, or split the work with --shard.");
    } catch (const std::exception& error) {
        base::tell(error.what());
    }
    return 1;
}
