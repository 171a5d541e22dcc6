#include "analysis/report/summary.hpp"

#include <map>
#include <tuple>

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
        std::uint32_t call = 0, site = 0;       ///< For a stack in MPI.
        std::optional<std::uint32_t> function;  ///< For the others.
    };

    SummaryRows(const Profile& profile, const MpiStacks& mpi) : of_stack(mpi.size()) {
        const std::vector<bool> runtime = runtime_frames(profile);
        const PythonStacks python(profile);
        for (StackId stack = 1; stack < mpi.size(); ++stack) {
            const StackId caller = profile.stacks[stack].caller;
            const Frame& frame = profile.frames[profile.stacks[stack].frame];
            OfStack& rows = of_stack[stack] = of_stack[caller];
            if (!mpi.in_mpi(stack)) {
                if (python.own_part(stack) != stack) continue;
                const bool is_inner =
                    rows.function && runtime[profile.stacks[stack].frame] && runtime[profile.stacks[caller].frame];
                if (!frame.is_marker() && !frame.kernel && !is_inner) rows.function = functions.number(frame.name);
            } else if (!mpi.in_mpi(caller) || mpi.call(caller) != mpi.call(stack)) {
                const StackId outside = python.own_part(profile.stacks[mpi.entry(stack)].caller);
                const Frame& site = profile.frames[profile.stacks[outside].frame];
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
        if (!times.follows(count) || !mpi.in_mpi(count.stack)) continue;
        tally.calls.add(call, count.weight);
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

}  // namespace

StateWeights Summary::state_totals() const {
    StateWeights totals{};
    for (std::size_t state = 0; state < state_count; ++state) totals[state] = states[state].total;
    return totals;
}

std::uint64_t Summary::total_of(std::uint64_t RankTimes::*part) const {
    std::uint64_t total = 0;
    for (const RankTimes& times : ranks) total += times.*part;
    return total;
}

Summary summarize(const Profile& profile, const MpiStacks& mpi, SummaryDepth depth) {
    const bool with_blame = depth != SummaryDepth::samples;
    const SummaryRows rows(profile, mpi);
    std::vector<SummaryTally> tallies(model::worker_count(profile.selection.jobs), SummaryTally(rows));
    Summary summary;
    summary.ranks.resize(profile.ranks.size());
    CostTally costs(profile, mpi);
    const auto tally = [&](std::size_t index, model::RankReader& rank, std::span<const Count> counts,
                           const RankTimes& times, unsigned worker) {
        costs.add_rank(index, rank, counts, times);
        tally_rank(profile, mpi, rows, times, counts, tallies[worker]);
        for (Spreads* part : tallies[worker].parts()) part->end_rank(profile.ranks[index].rank);
    };
    if (with_blame && profile.run.run_count == 1 && profile.ranks.size() > 1 && profile.run.header.event_is_time) {
        ReplayedRun run(profile, mpi, tally);
        if (!std::ranges::all_of(profile.ranks, has_ended_well)) summary.hang = find_hang(profile, mpi);
        Blame& blame = summary.blame.emplace(run);
        summary.lateness = find_lateness(run, blame, summary.hang);
        blame.delays = std::vector<Delay>();
        if (depth == SummaryDepth::direct_waits) summary.direct_waits = direct_waits(run.replay);
        summary.ranks = std::move(run.times);
    } else {
        profile.for_each_rank("measuring ranks", [&](std::size_t index, model::RankReader& rank, unsigned worker) {
            const std::vector<Count> counts = rank.counts();
            tally(index, rank, counts, summary.ranks[index] = measure_rank(mpi, counts), worker);
        });
    }
    const auto sums = tallies.front().parts();
    for (SummaryTally& other : std::span(tallies).subspan(1)) {
        for (std::size_t part = 0; part < sums.size(); ++part) sums[part]->merge(*other.parts()[part]);
    }
    list_states(profile, summary);
    list_costs(mpi, rows, tallies.front(), summary);
    summary.mechanisms = find_mechanisms(profile, mpi);
    const auto ideal = summary.lateness ? summary.lateness->findings.ideal_network : std::nullopt;
    summary.costs = std::move(costs).finish(summary.ranks,
                                            ideal ? std::optional(ideal->saves_s / profile.amount(1)) : std::nullopt);
    summary.openmp = summarize_openmp(profile, mpi, with_blame);
    return summary;
}

}  // namespace mpisample::analysis
