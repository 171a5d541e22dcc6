#include <fmt/core.h>

#include <array>
#include <set>

#include "base/error.hpp"
#include "model/chosen_samples.hpp"
#include "model/count_table.hpp"
#include "model/parallel.hpp"
#include "model/stack_map.hpp"
#include "model/wording.hpp"

namespace mpisample::analysis {
namespace {

/// What one worker has read. Workers share nothing that a count touches.
struct WorkerTotals {
    AddressTree tree;
    std::array<std::vector<std::uint64_t>, CountTable::manners> weights;  ///< Each by the tree's ids.
    std::map<std::string, std::vector<std::uint32_t>> ranks_by_note;
    std::set<std::string> regions;

    void add(AddressTree::Id stack, const Count& count) {
        std::vector<std::uint64_t>& of_manner = weights[CountTable::manner_of(count)];
        if (stack >= of_manner.size()) of_manner.resize(stack + 1);
        of_manner[stack] += count.weight;
    }
};

struct FileOutcome {
    std::optional<Rank> rank;
    std::string failure;
    format::Damage damage;
    bool rescaled = false;
};

FileOutcome load_file(const RunFile& file, const Profile& profile, const StackMap& map, WorkerTotals& totals) {
    const Selection& selection = profile.selection;
    std::optional<ChosenSamples> samples;
    try {
        samples.emplace(file, profile.run, selection);
    } catch (const base::Error& error) {
        return {std::nullopt, error.what(), {}, false};
    }
    const format::Contents& contents = samples->reader().contents();
    const std::uint32_t pid = samples->find_principal_pid();
    FileStacks stacks(contents, map, [&](const AddressTree::Node& node) { return totals.tree.add(node); });
    samples->read_counts(pid, [&](std::span<Count> counts) {
        for (const Count& count : counts) totals.add(stacks(count.thread, count.stack), count);
    });
    for (const std::string& note : contents.notes) totals.ranks_by_note[note].push_back(file.rank);
    for (const format::Region& region : contents.regions) totals.regions.insert(region.name);

    const auto [begin_ns, end_ns] = samples->life_of(pid);
    const auto within_window = [&](std::int64_t ns) { return std::clamp(ns, selection.from_ns, selection.to_ns); };
    const std::int64_t elapsed_ns = within_window(end_ns) - within_window(begin_ns);
    format::Damage damage = samples->reader().damage();
    if (selection.time == TimeKind::cpu) damage.weight -= std::exchange(damage.off_cpu, 0);
    return {Rank{file, file.start_ns + contents.last_time_ns, pid, elapsed_ns, contents.ending}, "", damage,
            contents.header.period != profile.run.header.period};
}

/// Names the workers' stacks and adds up their weights.
void merge_totals(std::vector<WorkerTotals>& workers, StackMap& map, Profile& profile) {
    std::vector<std::vector<AddressTree::Id>> merged_ids;
    for (WorkerTotals& worker : workers) {
        const AddressTree tree = std::exchange(worker.tree, {});
        std::vector<AddressTree::Id>& ids = merged_ids.emplace_back(tree.size(), AddressTree::root);
        for (AddressTree::Id id = AddressTree::root + 1; id < tree.size(); ++id) {
            ids[id] = map.tree.add({ids[tree[id].caller], tree[id].module, tree[id].address});
        }
    }
    map.name_stacks(profile);

    CountTable table;
    for (std::size_t worker = 0; worker < workers.size(); ++worker) {
        for (unsigned manner = 0; manner < CountTable::manners; ++manner) {
            const std::vector<std::uint64_t>& weights = workers[worker].weights[manner];
            for (AddressTree::Id id = 0; id < weights.size(); ++id) {
                table.add(CountTable::count_of(map.named(merged_ids[worker][id]), manner, weights[id]));
            }
        }
    }
    profile.counts = std::move(table).by_stack();
}

void assess_quality(Profile& profile) {
    std::vector<std::uint8_t> truncated(profile.stacks.size());
    for (StackId id = root_stack + 1; id < profile.stacks.size(); ++id) {
        const StackNode& node = profile.stacks[id];
        truncated[id] = truncated[node.caller] != 0 || profile.frames[node.frame].kind == FrameKind::truncated;
    }
    for (const Count& count : profile.counts) {
        if (!profile.selection.counts(count.kind, count.main_thread)) continue;
        profile.quality.total += count.weight;
        if (truncated[count.stack] != 0) profile.quality.truncated += count.weight;
        if (count.kind == SampleKind::lost) profile.quality.lost += count.weight;
    }
}

std::string describe_damage(const std::string& path, const format::Damage& damage) {
    return fmt::format("warning: {} is damaged: {} bytes cannot be read. Samples that only they hold are left out{}.",
                       path, damage.bytes,
                       damage.weight == 0 ? "" : fmt::format(", and {} that depend on them", damage.weight));
}

void tell_file_trouble(const std::vector<FileOutcome>& outcomes, const Run& run) {
    std::vector<std::string> troubles;
    std::vector<std::uint32_t> incomplete, rescaled;
    for (const auto& [rank, failure, damage, was_rescaled] : outcomes) {
        if (!rank) {
            troubles.push_back(failure);
            continue;
        }
        if (damage) troubles.push_back(describe_damage(rank->path, damage));
        if (!rank->ending) incomplete.push_back(rank->rank);
        if (was_rescaled) rescaled.push_back(rank->rank);
    }
    tell_some(troubles, "files are damaged or unreadable");
    if (!incomplete.empty()) {
        base::tell(
            fmt::format("warning: the recording of {} is incomplete: the job is still running or was killed, or "
                        "the file was cut short. All that it holds is used.",
                        describe_ranks(incomplete)));
    }
    if (!rescaled.empty()) {
        base::tell(fmt::format("the counts of {} are rescaled to the sampling rate of rank {}",
                               describe_ranks(rescaled), run.header.rank));
    }
}

void tell_notes(const std::vector<WorkerTotals>& workers) {
    std::map<std::string, std::vector<std::uint32_t>> ranks_by_note;
    for (const WorkerTotals& worker : workers) {
        for (const auto& [note, ranks] : worker.ranks_by_note) {
            std::copy(ranks.begin(), ranks.end(), std::back_inserter(ranks_by_note[note]));
        }
    }
    std::vector<std::string> notes;
    notes.reserve(ranks_by_note.size());
    for (const auto& [note, ranks] : ranks_by_note) notes.push_back(fmt::format("{}: {}", describe_ranks(ranks), note));
    tell_some(notes, "notes from the recorder");
}

void tell_if_region_unknown(const std::vector<WorkerTotals>& workers, const std::string& wanted) {
    constexpr std::size_t longest_list = 400;
    std::set<std::string> regions;
    for (const WorkerTotals& worker : workers) regions.insert(worker.regions.begin(), worker.regions.end());
    if (wanted.empty() || regions.contains(wanted)) return;
    std::string known;
    for (const std::string& name : regions) known += known.empty() ? name : ", " + name;
    if (known.size() > longest_list) known = known.substr(0, longest_list) + "...";
    tell_safely(fmt::format("there is no region called '{}'. The run has: {}", wanted, known.empty() ? "none" : known));
}

}  // namespace

Profile load_profile(const Run& run, const Selection& selection) {
    Profile profile;
    profile.run = run;
    profile.selection = selection;
    const auto map = std::make_shared<StackMap>();
    profile.stack_map = map;

    std::vector<WorkerTotals> workers(worker_count(selection.jobs));
    std::vector<FileOutcome> outcomes(run.files.size());
    for_each_index(run.files.size(), selection.jobs, "reading ranks", [&](std::size_t index, unsigned worker) {
        outcomes[index] = load_file(run.files[index], profile, *map, workers[worker]);
    });
    tell_file_trouble(outcomes, run);
    tell_notes(workers);
    if (selection.shard.count == 1) tell_if_region_unknown(workers, selection.region);

    for (FileOutcome& outcome : outcomes) {
        if (outcome.rank) profile.ranks.push_back(std::move(*outcome.rank));
        profile.quality.unreadable += outcome.damage.weight;
    }
    if (profile.ranks.empty() && !run.files.empty()) throw base::Error("none of the sample files can be read.");
    merge_totals(workers, *map, profile);
    assess_quality(profile);
    return profile;
}

}  // namespace mpisample::analysis
