#include "analysis/report/summary.hpp"

#include <atomic>
#include <functional>
#include <map>
#include <tuple>

#include "analysis/mpi_state/own_code.hpp"
#include "analysis/mpi_state/python_stacks.hpp"
#include "analysis/report/spreads.hpp"
#include "base/numbering.hpp"
#include "model/parallel.hpp"

namespace mpisample::analysis {
namespace {

/// The summary's rows, and those to which each stack belongs.
struct SummaryRows {
    using Site = std::tuple<std::string, std::string, std::string, std::uint32_t>;
    struct OfStack {
        std::uint32_t call = 0, site = 0;       ///< For a stack in a call of MPI or of a GPU.
        std::optional<std::uint32_t> function;  ///< For the others.
    };

    SummaryRows(const Profile& profile, const MpiStacks& mpi) : of_stack(mpi.size()) {
        const OwnCode own(profile, mpi);
        std::vector<bool> runtime;
        for (const Frame& frame : profile.frames)
            runtime.push_back(is_runtime_function("", frame.library()) || frame.name.ends_with("@plt") ||
                              is_file_label(frame));
        const PythonStacks python(profile);
        for (StackId stack = 1; stack < mpi.size(); ++stack) {
            const StackId caller = profile.stacks[stack].caller;
            const Frame& frame = profile.frames[profile.stacks[stack].frame];
            OfStack& rows = of_stack[stack] = of_stack[caller];
            if (!mpi.in_call(stack)) {
                if (mpi.in_call(caller)) rows = {};
                if (python.own_part(stack) != stack) continue;
                const bool is_inner =
                    rows.function && runtime[profile.stacks[stack].frame] && runtime[profile.stacks[caller].frame];
                if (!frame.is_marker() && !frame.kernel && !is_inner) rows.function = functions.number(frame.name);
            } else if (!mpi.in_call(caller) || mpi.call(caller) != mpi.call(stack)) {
                const Frame* const own_site = own.innermost(stack);
                const StackId outside = profile.stacks[mpi.call_entry(stack)].caller;
                const Frame& site = own_site != nullptr ? *own_site : profile.frames[profile.stacks[outside].frame];
                rows = {calls.number(mpi.call(stack)), sites.number({mpi.call(stack), site.name, site.file, site.line}),
                        std::nullopt};
            }
        }
    }

    base::Numbering<std::string> calls, functions;
    base::Numbering<Site> sites;
    std::vector<OfStack> of_stack;
};

struct SummaryTally {
    explicit SummaryTally(const SummaryRows& rows)
        : calls(rows.calls.size()), sites(rows.sites.size()), functions(rows.functions.size()) {}

    std::array<Spreads*, 3> parts() { return {&calls, &sites, &functions}; }

    Spreads calls, sites, functions;
};

void tally_rank(const Profile& profile, const MpiStacks& mpi, const SummaryRows& rows, const RankTimes& times,
                std::span<const Count> counts, SummaryTally& tally) {
    for (const Count& count : counts) {
        const auto& [call, site, function] = rows.of_stack[count.stack];
        if (function && profile.selection.counts(count.kind, count.main_thread)) {
            tally.functions.add(*function, count.weight);
        }
        if (!times.is_rank_thread(count) || !mpi.in_call(count.stack)) continue;
        if (mpi.in_mpi(count.stack)) tally.calls.add(call, count.weight);
        tally.sites.add(site, count.weight);
    }
}

template <typename Cost>
void rank_costs(std::vector<Cost>& costs) {
    std::erase_if(costs, [](const Cost& cost) { return cost.time.total == 0; });
    sort_largest_first(costs, [](const Cost& cost) { return cost.time.total; });
}

void list_states(const Profile& profile, Summary& summary) {
    Spreads states(state_count);
    for (std::size_t index = 0; index < summary.ranks.size(); ++index) {
        for (std::size_t state = 0; state < state_count; ++state) states.add(state, summary.ranks[index].states[state]);
        states.end_rank(profile.ranks[index].rank);
    }
    for (std::size_t state = 0; state < state_count; ++state) summary.states[state] = states[state];
}

void list_costs(const MpiStacks& mpi, const SummaryRows& rows, const SummaryTally& tally, Summary& summary) {
    std::map<std::string_view, StateWeights> call_states;
    for (const RankTimes& times : summary.ranks) {
        for (const auto& [call, states] : times.calls) call_states[mpi.name_of_call(call)] += states;
    }
    for (const std::string& call : rows.calls.keys())
        summary.calls.push_back({call, tally.calls[summary.calls.size()], call_states[call]});
    for (const auto& [call, caller, file, line] : rows.sites.keys()) {
        summary.sites.push_back({call, caller, file, line, tally.sites[summary.sites.size()]});
    }
    for (const std::string& name : rows.functions.keys()) {
        summary.functions.push_back({name, tally.functions[summary.functions.size()]});
    }
    rank_costs(summary.calls);
    rank_costs(summary.sites);
    rank_costs(summary.functions);
}

/// Gathers all that the summary takes from each rank's counts, in one reading.
class RankTally {
public:
    RankTally(const Profile& profile, const MpiStacks& mpi, bool with_burdens)
        : profile_(profile),
          mpi_(mpi),
          rows_(profile, mpi),
          tallies_(model::worker_count(profile.selection.jobs), SummaryTally(rows_)),
          costs_(profile, mpi),
          leading_(mpi.size()) {
        if (with_burdens) burdens.emplace(profile, mpi), rank_burdens.resize(profile.ranks.size());
    }

    /// As ReplayedRun::VisitRank.
    void add(std::size_t index, model::RankReader& rank, std::span<const Count> counts, const RankTimes& times,
             unsigned worker) {
        costs_.add_rank(index, rank, counts, times);
        if (burdens) rank_burdens[index] = burdens->measure(counts, times);
        tally_rank(profile_, mpi_, rows_, times, counts, tallies_[worker]);
        for (Spreads* part : tallies_[worker].parts()) part->end_rank(profile_.ranks[index].rank);
        for (const Count& count : counts) {
            if (times.is_rank_thread(count)) leading_[count.stack].fetch_add(count.weight, std::memory_order_relaxed);
        }
    }

    /// Call it after Summary::ranks is filled in.
    void finish(const CodePaths& paths, Summary& summary) {
        const auto sums = tallies_.front().parts();
        for (SummaryTally& other : std::span(tallies_).subspan(1)) {
            for (std::size_t part = 0; part < sums.size(); ++part) sums[part]->merge(*other.parts()[part]);
        }
        list_states(profile_, summary);
        list_costs(mpi_, rows_, tallies_.front(), summary);
        summary.costs = std::move(costs_).finish(summary.ranks);
        std::vector<std::uint64_t> by_path(paths.size());
        for (StackId stack = 0; stack < leading_.size(); ++stack)
            by_path[paths.path_of_stack(stack)] += leading_[stack];
        summary.tree = function_tree(paths, std::move(by_path));
    }

    std::optional<Burdens> burdens;
    std::vector<RankBurdens> rank_burdens;

private:
    const Profile& profile_;
    const MpiStacks& mpi_;
    SummaryRows rows_;
    std::vector<SummaryTally> tallies_;  ///< By worker.
    CostTally costs_;
    std::vector<std::atomic<std::uint64_t>>
        leading_;  ///< By stack: the weight of the threads that stand for the ranks.
};

}  // namespace

StateWeights Summary::state_totals() const {
    StateWeights totals{};
    for (const RankTimes& times : ranks) totals += times.states;
    return totals;
}

std::uint64_t Summary::total_of(std::uint64_t RankTimes::*part) const {
    std::uint64_t total = 0;
    for (const RankTimes& times : ranks) total += times.*part;
    return total;
}

Summary summarize(const Profile& profile, const MpiStacks& mpi, SummaryDepth depth) {
    const bool is_one_run_in_time = profile.run.run_count == 1 && profile.run.header.event_is_time;
    const bool with_blame = depth >= SummaryDepth::blame;
    RankTally tally(profile, mpi, is_one_run_in_time);
    Summary summary;
    std::optional<ReplayedRun> run;
    std::shared_ptr<const CodePaths> paths;
    if (with_blame && is_one_run_in_time && profile.ranks.size() > 1) {
        run.emplace(profile, mpi, std::bind_front(&RankTally::add, &tally));
        if (!std::ranges::all_of(profile.ranks, has_ended_well)) summary.hang = find_hang(profile, mpi);
        summary.blame.emplace(*run);
        summary.ranks = run->times;
        paths = run->paths;
    } else {
        summary.ranks.resize(profile.ranks.size());
        profile.for_each_rank("measuring ranks", [&](std::size_t index, model::RankReader& rank, unsigned worker) {
            const std::vector<Count> counts = rank.counts();
            tally.add(index, rank, counts, summary.ranks[index] = measure_rank(mpi, counts), worker);
        });
        paths = std::make_shared<CodePaths>(profile, mpi, TeamStacks(profile), CodePaths::Functions::own);
    }
    tally.finish(*paths, summary);
    summary.mechanisms = find_mechanisms(profile, mpi);
    summary.openmp = summarize_openmp(profile, mpi, *paths, summary.costs, with_blame);

    std::optional<double> saved_by_ideal_network;
    if (tally.burdens) {
        const SampleEvidence samples{profile,        *paths,         summary.ranks,     summary.costs,
                                     summary.openmp, *tally.burdens, tally.rank_burdens};
        if (run && summary.blame) {
            const BlameByRank blamed = blame_by_rank(*run, *summary.blame);
            const Evidence replayed{*run, *summary.blame, blamed, summary.hang};
            const Findings& findings = summary.findings.emplace(make_findings(samples, &replayed));
            summary.lateness = find_lateness(*paths, blamed, findings.phases);
            summary.blame->delays = std::vector<Delay>();
            if (findings.ideal_network) saved_by_ideal_network = findings.ideal_network->saves_s / profile.amount(1);
            if (depth == SummaryDepth::direct_waits) summary.direct_waits = direct_waits(run->replay);
        } else {
            summary.findings = make_findings(samples, nullptr);
        }
    }
    if (is_one_run_in_time) add_efficiency(summary.costs, saved_by_ideal_network);
    return summary;
}

}  // namespace mpisample::analysis
