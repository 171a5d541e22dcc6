#pragma once

// Where the time went, across ranks. Weights are in periods of Run::header.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/costs/costs.hpp"
#include "analysis/findings/findings.hpp"
#include "analysis/mpi_state/mechanisms.hpp"
#include "analysis/openmp/openmp_summary.hpp"
#include "analysis/report/function_tree.hpp"
#include "analysis/waiting/who_waits.hpp"

namespace mpisample::analysis {

/// One quantity over all chosen ranks. Of ranks that tie, the lowest is named.
struct Spread {
    std::uint64_t total = 0, min = 0, max = 0;
    std::uint32_t min_rank = 0, max_rank = 0;
};

struct CallCost {
    std::string name;
    Spread time;
    StateWeights states{};
};

struct SiteCost {
    std::string call, caller, file;
    std::uint32_t line = 0;
    Spread time;
};

/// The self time of a function outside MPI. Time in a runtime's internal functions counts as that of the runtime
/// function that the program called.
struct FunctionCost {
    std::string name;
    Spread time;
};

struct BlamedCode {
    std::string function, caller;
    bool blocked = false;
    std::uint64_t weight = 0;
};

struct Lateness {
    std::vector<std::uint64_t> caused;    ///< For each of Profile::ranks, the waiting that it is blamed for.
    std::vector<std::size_t> stragglers;  ///< In Profile::ranks: those of any phase, the worst first.
    std::vector<BlamedCode> code;         ///< Of all ranks.
    std::uint64_t blamed = 0;             ///< Of all ranks: the base of every share, and the width of the flame graph.
};

/// Every list has its largest entry first.
struct Summary {
    std::vector<RankTimes> ranks;  ///< One for each of Profile::ranks.
    std::array<Spread, state_count> states;
    std::vector<CallCost> calls;
    std::vector<SiteCost> sites;
    std::vector<FunctionCost> functions;
    Mechanisms mechanisms;
    Costs costs;
    OpenmpSummary openmp;
    std::vector<TreeRow> tree;         ///< Of the threads that stand for the ranks.
    std::optional<Findings> findings;  ///< For one run that has sampled time.
    std::optional<Blame> blame;        ///< This and `lateness` are set together.
    std::optional<Lateness> lateness;
    std::vector<DirectWait> direct_waits;
    std::optional<Hang> hang;  ///< With blame, for a job that has not come to a good end.

    /// Over all ranks.
    StateWeights state_totals() const;
    std::uint64_t total_of(std::uint64_t RankTimes::*part) const;
};

enum class SummaryDepth : std::uint8_t {
    samples,  ///< No call is read, and the ranks are not compared.
    blame,    ///< This needs several ranks of one run, and samples of time.
    direct_waits,
};

Summary summarize(const Profile& profile, const MpiStacks& mpi, SummaryDepth depth);

BlameByRank blame_by_rank(const ReplayedRun& run, const Blame& blame);
Lateness find_lateness(const CodePaths& paths, const BlameByRank& blamed, std::span<const Phase> phases);

}  // namespace mpisample::analysis
