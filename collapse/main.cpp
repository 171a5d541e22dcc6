#include <fmt/format.h>

#include <new>

#include "base/error.hpp"
#include "diagnostics.hpp"
#include "fold.hpp"
#include "output/folded.hpp"
#include "output/output_file.hpp"

namespace mpisample::collapse {
namespace {

void list_runs(const Options& options) {
    output::write_file(options.output, table_of_runs(model::list_runs(options.sample_paths)));
}

/// The lines of folded files are merged into the group with the empty prefix. That is the only group then, since --by
/// is refused with folded files.
void write_stacks(const model::StackTree& tree, const LineGroups& groups, const model::Profile& folded,
                  const std::string& path) {
    output::FoldedStacks stacks;
    stacks.add_tree(tree);
    stacks.add_tree(folded);
    std::vector<std::uint64_t> counts;
    const auto add = [&](output::FoldedStacks::Id id, std::uint64_t weight) {
        counts.resize(stacks.size());
        if (__builtin_add_overflow(counts[id], weight, &counts[id])) {
            throw base::Error("a count goes past 64 bits. Merge fewer files.");
        }
    };
    const auto ending = [&](output::FoldedStacks::Id id) {
        return counts[id] != 0 ? std::optional(fmt::format(" {}", counts[id])) : std::nullopt;
    };
    for (const model::Count& count : folded.counts) add(stacks.add(1, count.stack, count.kind), count.weight);

    output::OutputFile file(path);
    for (const auto& group : groups) {
        for (const Line& line : group.second) add(stacks.add(0, line.stack, line.kind), line.weight);
        stacks.spell(ending, [&](std::string_view line, output::FoldedStacks::Id) {
            file.write(group.first);
            file.write(line);
            file.write("\n");
        });
        stacks.clear();
        counts.clear();
    }
    file.commit();
}

void merge_folded(const Options& options, const model::Profile& folded) {
    if (folded.counts.empty()) throw base::Error("no samples were found: the folded files are empty.");
    write_stacks({}, {{"", {}}}, folded, options.output);
    base::tell(fmt::format("{} samples from {} folded {}", folded.quality.total, options.folded_paths.size(),
                           options.folded_paths.size() == 1 ? "file" : "files"));
}

void collapse_samples(const Options& options, const model::Profile& folded) {
    const model::Run run = model::find_run(options.sample_paths, options.selection);
    const model::Profile profile = model::load_profile(run, options.selection);
    model::StackTree tree{profile.frames, profile.stacks};
    LineGroups groups = fold(profile, options, tree);
    if (!folded.counts.empty()) groups.try_emplace("");

    // One shard of several may well be empty.
    if (groups.empty() && options.selection.shard.count == 1) throw base::Error(explain_no_stacks(profile, options));
    write_stacks(tree, groups, folded, options.output);
    if (!options.charges()) tell_if_much_blocked(profile);
    tell_closing_line(profile);
}

void run_command(const Options& options) {
    if (options.list_runs) return list_runs(options);
    const model::Profile folded = model::load_folded(options.folded_paths);
    if (options.sample_paths.empty() && !options.folded_paths.empty()) return merge_folded(options, folded);
    collapse_samples(options, folded);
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
