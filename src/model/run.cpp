#include "model/run.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "elf/keep.hpp"
#include "format/metric_names.hpp"
#include "format/reader.hpp"
#include "model/parallel.hpp"
#include "model/run_folders.hpp"
#include "model/warnings.hpp"

namespace mpisample::model {
namespace {

std::vector<std::string> or_default_folder(const std::vector<std::string>& paths) {
    return paths.empty() ? std::vector<std::string>{"mpisample.data"} : paths;
}

/// Warnings about the whole run are printed by the first shard only.
bool speaks_for_run(const Selection& selection) {
    return selection.shard.index == 0;
}

FoundRun choose_run(const std::string& path, const Selection& selection) {
    std::vector<FoundRun> runs = find_runs_in(path);
    const std::string& id = selection.run_id;
    const auto run = std::find_if(runs.rbegin(), runs.rend(), [&](const FoundRun& candidate) {
        return id.empty() || candidate.header.run_id == id || candidate.header.run_id.empty();
    });
    constexpr std::string_view remedy = "'mpisample-collapse --list-runs' lists them, and --run ID takes another.";
    if (run == runs.rend())
        throw base::Error(fmt::format("none of the runs in {} is called '{}'. {}", path, id, remedy));
    if (runs.size() > 1 && id.empty() && speaks_for_run(selection)) {
        tell_safely(
            fmt::format("{} holds {} runs; taking the newest, {}. {}", path, runs.size(), run->header.run_id, remedy));
    }
    if (run->files.empty()) {
        throw base::Error(fmt::format("run {} in {} has no sample files. The job's standard error should say why.",
                                      run->header.run_id, path));
    }
    return std::move(*run);
}

/// A sample file on its way into a Run.
struct Candidate {
    FoundFile found;
    bool in_shard = true;
    std::optional<format::Preview> preview;
    std::string failure;
    std::shared_ptr<const WorkerShare> worker;

    void open() {
        if (preview || !failure.empty()) return;
        try {
            preview = preview_in_run(found.path);
        } catch (const base::Error& error) {
            failure = error.what();
        }
    }
};

std::vector<Candidate> gather_candidates(const std::vector<std::string>& paths, const Selection& selection, Run& run) {
    std::vector<FoundFile> files;
    std::set<std::string> seen_files, folders;
    for (const std::string& path : or_default_folder(paths)) {
        FoundRun found = choose_run(path, selection);
        folders.insert(found.folders.begin(), found.folders.end());
        for (FoundFile& file : found.files) {
            if (seen_files.insert(plain_path(file.path)).second) files.push_back(std::move(file));
        }
    }
    run.folders.assign(folders.begin(), folders.end());
    for (const std::string& folder : run.folders) refresh_folders(elf::kept_folder(folder));

    std::sort(files.begin(), files.end());
    std::vector<Candidate> candidates(files.size());
    for (std::size_t index = 0; index < files.size(); ++index) {
        candidates[index].in_shard =
            files[index].named_rank.value_or(index) % selection.shard.count == selection.shard.index;
        candidates[index].found = std::move(files[index]);
    }
    return candidates;
}

/// Splits each file that holds several workers (see workers.hpp) into one candidate for each. Finding them means
/// decoding the file's definitions, so this is done only in runs whose folder has the marker file.
void divide_among_workers(const Run& run, unsigned jobs, std::vector<Candidate>& candidates) {
    const auto is_marked = [](const std::string& folder) {
        return access(fmt::format("{}/{}", folder, format::names::workers_marker).c_str(), F_OK) == 0;
    };
    if (std::ranges::none_of(run.folders, is_marked)) return;
    std::vector<std::vector<WorkerShare>> workers(candidates.size());
    for_each_index(candidates.size(), jobs, "finding workers", [&](std::size_t index, unsigned) {
        candidates[index].open();
        if (const auto& preview = candidates[index].preview) {
            format::Reader reader(candidates[index].found.path, preview->size);
            workers[index] = find_workers(reader);
        }
    });
    std::vector<Candidate> divided;
    for (std::size_t index = 0; index < candidates.size(); ++index) {
        if (workers[index].empty()) divided.push_back(candidates[index]);
        for (WorkerShare& share : workers[index]) {
            Candidate& candidate = divided.emplace_back(candidates[index]);
            if (auto& preview = candidate.preview)
                preview->header.rank = share.rank, preview->header.world_size = share.world_size;
            candidate.found.named_rank = share.rank;
            candidate.worker = std::make_shared<WorkerShare>(std::move(share));
        }
    }
    std::ranges::stable_sort(divided, {}, [](const Candidate& candidate) { return candidate.found.named_rank; });
    candidates = std::move(divided);
}

std::optional<format::Header> first_header(std::vector<Candidate>& candidates, const base::RankList& ranks) {
    for (Candidate& candidate : candidates) {
        if (const auto& named = candidate.found.named_rank; named && !ranks.contains(*named)) continue;
        candidate.open();
        if (const auto& preview = candidate.preview; preview && ranks.contains(preview->header.rank))
            return preview->header;
    }
    return std::nullopt;
}

/// Gives the header of the lowest chosen rank, which all shards agree on. A shard opens the files of others only if
/// it needs the run's clock, since N shards would otherwise open every file N times.
std::optional<format::Header> open_candidates(std::vector<Candidate>& candidates, const Selection& selection) {
    std::optional<format::Header> first = first_header(candidates, selection.ranks);
    if (!first) first = first_header(candidates, {});
    for_each_index(candidates.size(), selection.jobs, "finding ranks", [&](std::size_t index, unsigned) {
        Candidate& candidate = candidates[index];
        if (candidate.in_shard || selection.has_time_range() || !candidate.found.named_rank) candidate.open();
        if (auto& preview = candidate.preview) preview->header.command = std::vector<std::string>();  // May be long.
    });

    std::vector<std::string> failures;
    for (const Candidate& candidate : candidates) {
        if (!candidate.failure.empty() && (candidate.in_shard || !first)) failures.push_back(candidate.failure);
    }
    if (!first && failures.size() == 1) throw base::Error(failures.front());
    tell_some(failures, "files cannot be used");
    return first;
}

/// The files that share a run id. There are several such only where the user names several runs.
struct RunMembers {
    std::int64_t start_unix_ns = std::numeric_limits<std::int64_t>::max();
    std::uint32_t world_size = 0;
    std::set<std::string> chosen_ranks;
    std::vector<std::uint32_t> ranks;
};

std::map<std::string, RunMembers> members_by_run(const std::vector<Candidate>& candidates,
                                                 const std::string& first_id) {
    std::map<std::string, RunMembers> runs;
    for (const auto& [found, in_shard, preview, failure, worker] : candidates) {
        if (!preview) {
            if (failure.empty() && found.named_rank) runs[first_id].ranks.push_back(*found.named_rank);
            continue;
        }
        RunMembers& run = runs[preview->header.run_id];
        run.start_unix_ns = std::min(run.start_unix_ns, preview->header.start_unix_ns);
        run.world_size = std::max(run.world_size, preview->header.world_size);
        run.chosen_ranks.insert(preview->header.chosen_ranks);
        run.ranks.push_back(preview->header.rank);
    }
    for (auto& [id, run] : runs) std::sort(run.ranks.begin(), run.ranks.end());
    return runs;
}

base::RankList recorded_ranks(const RunMembers& run) {
    std::string lists;
    for (const std::string& list : run.chosen_ranks) {
        if (list.empty()) return {};
        lists += (lists.empty() ? "" : ",") + list;
    }
    try {
        return base::RankList::parse(lists);
    } catch (const base::UsageError&) {
        return {};
    }
}

void tell_missing_and_doubled(const RunMembers& run, const base::RankList& wanted) {
    constexpr std::uint32_t most_ranks = 1 << 24;
    const base::RankList recorded = recorded_ranks(run);
    const std::uint32_t size = std::min(run.world_size != 0 ? run.world_size : run.ranks.back(), most_ranks);
    std::vector<std::uint32_t> missing, doubled;
    for (std::uint32_t rank = 0; rank < size; ++rank) {
        if (std::binary_search(run.ranks.begin(), run.ranks.end(), rank)) continue;
        if (recorded.contains(rank) && wanted.contains(rank)) missing.push_back(rank);
    }
    for (std::size_t i = 1; i < run.ranks.size(); ++i) {
        if (run.ranks[i] == run.ranks[i - 1] && wanted.contains(run.ranks[i])) doubled.push_back(run.ranks[i]);
    }
    if (!missing.empty()) {
        base::tell(fmt::format("warning: missing {}: no usable sample file was found", describe_ranks(missing)));
    }
    if (!doubled.empty()) {
        base::tell(fmt::format("warning: more than one process claims {}; the samples of all are used",
                               describe_ranks(doubled)));
    }
}

void require_same_event(const format::Header& first, const format::Header& other, const std::string& path) {
    if (first.event_is_time == other.event_is_time && (first.event_is_time || first.event == other.event)) return;
    throw base::Error(fmt::format("{} counts {}, which cannot be added to rank {}'s {}. Name only files of one event.",
                                  path, other.event, first.rank, first.event));
}

}  // namespace

Run find_run(const std::vector<std::string>& paths, const Selection& selection) {
    Run run;
    std::vector<Candidate> candidates = gather_candidates(paths, selection, run);
    divide_among_workers(run, selection.jobs, candidates);
    const auto first = open_candidates(candidates, selection);
    if (!first) throw base::Error("none of the sample files can be read.");
    run.header = *first;

    const auto members = members_by_run(candidates, first->run_id);
    run.start_unix_ns = members.at(first->run_id).start_unix_ns;
    // --run-name can give two jobs one id.
    std::set<std::pair<std::string, std::uint32_t>> jobs;
    for (const Candidate& candidate : candidates) {
        if (const auto& file = candidate.preview) jobs.emplace(file->header.run_id, file->header.world_size);
    }
    run.run_count = jobs.size();
    if (speaks_for_run(selection)) {
        if (members.size() > 1) base::tell(fmt::format("adding up the samples of {} different runs", members.size()));
        for (const auto& [id, one_run] : members) tell_missing_and_doubled(one_run, selection.ranks);
    }

    for (const auto& [found, in_shard, preview, failure, worker] : candidates) {
        if (!in_shard || !preview || !selection.ranks.contains(preview->header.rank)) continue;
        const format::Header& header = preview->header;
        require_same_event(run.header, header, found.path);
        const std::int64_t start_ns = header.start_unix_ns - members.at(header.run_id).start_unix_ns;
        run.files.push_back({found.path, preview->size, header.rank, header.host, start_ns, worker});
    }
    std::stable_sort(run.files.begin(), run.files.end(),
                     [](const RunFile& a, const RunFile& b) { return a.rank < b.rank; });
    if (run.files.empty() && selection.shard.count == 1) {
        throw base::Error(
            fmt::format("--ranks chooses nothing: the run has {}.", describe_ranks(members.at(first->run_id).ranks)));
    }
    return run;
}

std::vector<RunListing> list_runs(const std::vector<std::string>& paths) {
    std::vector<RunListing> listings;
    for (const std::string& path : or_default_folder(paths)) {
        for (const FoundRun& run : find_runs_in(path)) {
            const bool is_lone_file = run.header.run_id.empty() && !run.files.empty();
            listings.push_back(
                {is_lone_file ? preview_in_run(run.files.front().path).header : run.header, run.files.size()});
        }
    }
    std::stable_sort(listings.begin(), listings.end(), [](const RunListing& a, const RunListing& b) {
        return a.header.start_unix_ns < b.header.start_unix_ns;
    });
    return listings;
}

}  // namespace mpisample::model
