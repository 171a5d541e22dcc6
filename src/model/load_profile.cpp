#include <fmt/format.h>

#include <array>
#include <mutex>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "format/kept_code.hpp"
#include "model/calls/chosen_calls.hpp"
#include "model/calls/named_paths.hpp"
#include "model/chosen_samples.hpp"
#include "model/count_table.hpp"
#include "model/file_cache.hpp"
#include "model/parallel.hpp"
#include "model/principals.hpp"
#include "model/stack_map.hpp"
#include "model/warnings.hpp"

namespace mpisample::model {
namespace {

/// What one worker thread has read. Each has its own totals, so adding a sample takes no lock.
struct WorkerTotals {
    AddressTree tree;
    std::array<std::vector<std::uint64_t>, CountTable::manners> weights;  ///< Each by the tree's ids.
    std::map<std::string, std::vector<std::uint32_t>> ranks_by_note;
    std::set<std::string> regions;
    std::map<std::string, format::Metric> metrics;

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
    bool traced = false;
    std::uint64_t filtered_calls = 0;
};

/// Tells FileStacks how to number what a worker finds in a file. Modules and programs are numbered for all workers
/// together, under the lock. Stacks go into the worker's own tree.
struct AddPlaces {
    StackMap& map;
    std::mutex& mutex;
    WorkerTotals& totals;

    CodeNames::ModuleIndex module(const format::Module& module) const {
        const std::lock_guard lock(mutex);
        return map.code.add_module(module);
    }

    std::uint64_t program(const std::string& name) const {
        const std::lock_guard lock(mutex);
        const std::size_t number = map.program_number(name);
        if (number == map.programs.size()) map.programs.push_back(name);
        return number;
    }

    AddressTree::Id node(const AddressTree::Node& node) const { return totals.tree.add(node); }
};

void load_calls(format::Reader& reader, const LoadOptions& needs, const AddPlaces& places, FileOutcome& outcome) {
    const format::TraceSummary summary = format::read_trace_summary(reader);
    for (const std::string& warning : outcome.traced ? trace_warnings(reader, summary) : std::vector<std::string>()) {
        places.totals.ranks_by_note[warning].push_back(reader.contents().header.rank);
    }
    for (const auto& path : summary.paths) {
        if (path && path->kind == format::FunctionKind::region) places.totals.regions.insert(path->name);
    }
    for (const auto& [thread, progress] : summary.threads) outcome.filtered_calls += progress.losses.filtered;
    if (!needs.calls) return;
    const std::lock_guard lock(places.mutex);
    add_trace_addresses(reader.contents(), summary, places.map.code);
}

FileOutcome load_file(std::size_t index, const Profile& profile, const LoadOptions& needs, const AddPlaces& places) {
    const Selection& selection = profile.selection;
    WorkerTotals& totals = places.totals;
    FileOutcome outcome;
    const RunFile& file = profile.run.files[index];
    const auto cache_offset = profile.file_cache ? profile.file_cache->keep(index, file) : std::nullopt;
    const base::Mapping copy = cache_offset ? profile.file_cache->map(*cache_offset, file) : base::Mapping();
    std::optional<ChosenSamples> samples;
    try {
        samples.emplace(file, copy.bytes(), profile.run, selection);
    } catch (const base::Error& error) {
        outcome.failure = error.what();
        return outcome;
    }
    const format::Contents& contents = samples->reader().contents();
    const Principals principals = find_principals(samples->reader(), file.worker.get());
    if (file.worker)
        totals
            .ranks_by_note
                ["workers that one mpisample has recorded together have no figures of memory and bytes; put it before "
                 "each worker for those."]
            .push_back(file.rank);
    if (!principals.warning.empty()) totals.ranks_by_note[principals.warning].push_back(file.rank);
    FileStacks stacks(contents, places);
    for (const format::Metric& metric : std::span(contents.metrics).subspan(format::sampled_event + 1)) {
        if (!needs.samples || metric.kind != format::MetricKind::on_samples) continue;
        // A counter may have stacks in which no time was sampled, and RankReader::counter_counts() needs their names.
        samples->read_counter(metric.name, principals.threads, [&](std::span<Count> counts) {
            for (const Count& count : counts) stacks(count.thread, count.stack);
        });
    }
    samples->read_counts(principals.threads, [&](std::span<Count> counts) {
        if (!needs.samples) return;  // The counts are still read, to find damage.
        for (const Count& count : counts) totals.add(stacks(count.thread, count.stack), count);
    });
    format::read_call_targets(samples->reader(), [&](const format::CallTarget& call) {
        if (!needs.samples) return;
        const CodeNames::ModuleIndex module = places.module(contents.modules[call.call.module]);
        const std::lock_guard lock(places.mutex);
        places.map.call_targets[{module, call.call.address}] = call.target;
    });
    outcome.traced = format::has_trace(samples->reader());
    if (outcome.traced || needs.calls) load_calls(samples->reader(), needs, places, outcome);
    for (const std::string& note : contents.notes) totals.ranks_by_note[note].push_back(file.rank);
    for (const format::Region& region : contents.regions) totals.regions.insert(region.name);
    for (std::size_t id = format::sampled_event + 1; id < contents.metrics.size(); ++id) {
        if (!contents.metrics[id].name.empty()) totals.metrics.emplace(contents.metrics[id].name, contents.metrics[id]);
    }

    outcome.damage = samples->reader().damage();
    if (selection.time == TimeKind::cpu) outcome.damage.weight -= std::exchange(outcome.damage.off_cpu, 0);
    outcome.rescaled = selection.metric.empty() && contents.header.period != profile.run.header.period;
    std::int64_t elapsed_ns = 0;
    for (const Life& life : principals.lives) {
        elapsed_ns += selection.clamp(file.start_ns + life.end_ns) - selection.clamp(file.start_ns + life.begin_ns);
    }
    outcome.rank =
        Rank{file, file.start_ns + contents.last_time_ns, principals.pid, elapsed_ns, contents.ending, cache_offset};
    outcome.rank->principal_threads = principals.threads;
    outcome.rank->rates = contents.rates;
    outcome.rank->delivery_delay_ns = contents.delivery_delay_ns;
    return outcome;
}

void merge_metrics(const std::vector<WorkerTotals>& workers, Profile& profile) {
    std::map<std::string, format::Metric> metrics;
    for (const WorkerTotals& worker : workers) metrics.insert(worker.metrics.begin(), worker.metrics.end());
    std::string counters;
    bool is_known = profile.selection.metric.empty() || profile.selection.shard.count > 1;
    for (const auto& [name, metric] : metrics) {
        profile.metrics.push_back(metric);
        if (metric.kind != format::MetricKind::on_samples) continue;
        counters += (counters.empty() ? "" : ", ") + name;
        is_known |= name == profile.selection.metric;
    }
    if (is_known) return;
    throw base::Error(fmt::format("no chosen rank counted '{}'. The run has: {}", profile.selection.metric,
                                  counters.empty() ? "no counters" : counters));
}

/// Names the workers' stacks and adds up their weights.
void merge_totals(std::vector<WorkerTotals>& workers, StackMap& map, const LoadOptions& needs, Profile& profile) {
    std::vector<std::vector<AddressTree::Id>> merged_ids;
    for (WorkerTotals& worker : workers) {
        AddressTree tree = std::exchange(worker.tree, {});
        std::vector<AddressTree::Id>& ids = merged_ids.emplace_back(tree.size(), AddressTree::root);
        if (map.tree.size() == 1) {
            std::iota(ids.begin(), ids.end(), AddressTree::root);
            map.tree = std::move(tree);
            continue;
        }
        for (AddressTree::Id id = AddressTree::root + 1; id < tree.size(); ++id) {
            ids[id] = map.tree.add({ids[tree[id].caller], tree[id].module, tree[id].address});
        }
    }
    map.name_stacks(profile, needs.calls);

    CountTable table;
    map.running.resize(map.tree.size());
    for (std::size_t worker = 0; worker < workers.size(); ++worker) {
        for (unsigned manner = 0; manner < CountTable::manners; ++manner) {
            const std::vector<std::uint64_t>& weights = workers[worker].weights[manner];
            for (AddressTree::Id id = 0; id < weights.size(); ++id) {
                const Count count = CountTable::count_of(map.named(merged_ids[worker][id]), manner, weights[id]);
                table.add(count);
                if (count.kind == SampleKind::running) map.running[merged_ids[worker][id]] += count.weight;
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
    std::uint64_t filtered = 0;
    for (const auto& [rank, failure, damage, was_rescaled, traced, filtered_calls] : outcomes) {
        filtered += filtered_calls;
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
    if (filtered != 0) {
        base::tell(fmt::format("--trace-min-duration and --trace-depth left {} calls out of the timeline", filtered));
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

/// Samples are enough to notice MPI_Comm_spawn: starting processes takes so long that some stack shows the call.
void tell_of_spawned_ranks(const Profile& profile) {
    const auto spawns = [](const Frame& frame) {
        return frame.name.starts_with("MPI_Comm_spawn") || frame.name.starts_with("PMPI_Comm_spawn") ||
               frame.name.starts_with("mpi_comm_spawn") || frame.name.starts_with("ompi_dpm_spawn");
    };
    if (std::ranges::none_of(profile.frames, spawns)) return;
    base::tell(
        "the program calls MPI_Comm_spawn, and the ranks that the launcher starts for it are not in this run. To "
        "profile them as a run of their own, spawn `mpisample` with the arguments `-o FOLDER PROGRAM`.");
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

Profile load_profile(const Run& run, const Selection& selection, const LoadOptions& needs) {
    Profile profile;
    profile.run = run;
    profile.selection = selection;
    if (!selection.metric.empty()) {
        profile.run.header.event = selection.metric;
        profile.run.header.event_is_time = false;
        profile.run.header.period = 1;
    }
    const auto map = std::make_shared<StackMap>();
    profile.stack_map = map;

    std::vector<WorkerTotals> workers(worker_count(selection.jobs));
    std::vector<FileOutcome> outcomes(run.files.size());
    if (needs.kept_bytes != 0) profile.file_cache = std::make_shared<FileCache>(run, needs.kept_bytes);
    std::mutex mutex;
    for_each_index(run.files.size(), selection.jobs, "reading ranks", [&](std::size_t index, unsigned worker) {
        outcomes[index] = load_file(index, profile, needs, {*map, mutex, workers[worker]});
    });
    tell_file_trouble(outcomes, run);
    tell_notes(workers);
    if (selection.shard.count == 1) tell_if_region_unknown(workers, selection.region);

    for (FileOutcome& outcome : outcomes) {
        if (outcome.rank) profile.ranks.push_back(std::move(*outcome.rank));
        profile.quality.unreadable += outcome.damage.weight;
        profile.has_calls |= outcome.traced;
    }
    if (profile.ranks.empty() && !run.files.empty()) throw base::Error("none of the sample files can be read.");
    if (selection.has_time_range() && profile.spans_hosts()) {
        base::tell("--from and --to go by each host's own clock, so the window is off by their skew");
    }
    merge_metrics(workers, profile);
    merge_totals(workers, *map, needs, profile);
    assess_quality(profile);
    tell_of_spawned_ranks(profile);
    return profile;
}

}  // namespace mpisample::model
