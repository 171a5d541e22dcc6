#pragma once

// What is worth fixing in a run. Each kind has one detector, and docs/waiting.md says when each speaks.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/hang/hang.hpp"
#include "analysis/messages/queues.hpp"
#include "analysis/waiting/blame.hpp"
#include "analysis/waiting/prediction.hpp"

namespace mpisample::analysis {

struct Finding {
    enum class Kind : std::uint8_t { imbalance, serial, latency, late_progress, rank_died, matching, slow_transport };
    static constexpr std::array<std::string_view, 7> kind_names{
        "imbalance", "serial", "latency", "late_progress", "rank_died", "matching", "slow_transport"};

    Kind kind = Kind::imbalance;
    std::optional<Prediction> gain{};
    double cost_s = 0;  ///< Summed over ranks: the waiting that it has caused, or the time in the calls.
    std::string function{}, caller{};
    std::vector<std::size_t> ranks{};  ///< In Profile::ranks, the worst first.

    // The evidence, as far as its kind has it.
    double blocked_s = 0;          ///< Part of `cost_s`: the function was asleep.
    bool is_stall = false;         ///< Most of the cost comes from single long delays.
    double late_s = 0;             ///< The function's mean time on `ranks`.
    double mean_s = 0;             ///< And on all ranks.
    std::string call{};            ///< The MPI function that has most of the cost.
    double calls = 0;              ///< Of each rank.
    MatchQueues queues{};          ///< Of the first of `ranks`.
    std::string faster_network{};  ///< Empty where TCP is used within a host.
};

/// A part of the run with the same stragglers throughout.
struct Phase {
    model::TimeSpan time;
    std::vector<std::size_t> stragglers;  ///< In Profile::ranks.
};

/// The blame of each rank, by place, once it has passed into OpenMP's teams.
using BlameByRank = std::vector<std::vector<std::pair<Place, double>>>;

struct Findings {
    std::vector<Finding> list;       ///< The largest first.
    bool is_hidden_by_load = false;  ///< A lack of CPUs could explain what would otherwise be a finding.
    std::vector<Phase> phases;
    std::optional<Prediction> ideal_network;
};

/// What the detectors read.
struct Evidence {
    const ReplayedRun& run;
    const Blame& blame;
    const BlameByRank& blamed;
    const std::optional<Hang>& hang;

    /// The longest life of a rank, which is the base of every share.
    double elapsed_s() const;
    double rank_count() const { return static_cast<double>(run.times.size()); }
};

/// A finding whose gain has yet to be predicted.
struct Suspicion {
    Finding finding;
    std::optional<Scenario> fix{};
    bool may_be_load = false;
};

Findings make_findings(const Evidence& evidence);

// The detectors.
void suspect_death(const Evidence& evidence, std::vector<Suspicion>& suspicions);
void suspect_late_code(const Evidence& evidence, std::vector<Suspicion>& suspicions);
void suspect_lone_straggler(const Evidence& evidence, std::vector<Suspicion>& suspicions);
void suspect_late_progress(const Evidence& evidence, std::vector<Suspicion>& suspicions);
void suspect_latency(const Evidence& evidence, std::vector<Suspicion>& suspicions);

// These come last, and drop the suspicions that they explain.
void suspect_matching(const Evidence& evidence, std::vector<Suspicion>& suspicions);
void suspect_slow_transport(const Evidence& evidence, std::vector<Suspicion>& suspicions);

/// Only ranks that a finding names can be stragglers.
std::vector<Phase> find_phases(const Evidence& evidence, std::span<const Finding> findings);

/// A cost is worth a finding from this share of the run, on average over the ranks.
constexpr double notable_share = 0.05;

/// Nor is less than this many sampling periods.
constexpr double notable_periods = 30;

/// Whether a lack of CPUs could be a good part of a cost, and leave less than the `least` that is worth a finding.
bool load_could_explain(double cost, double load, double least);

/// The ranks with at least a fifth of the largest amount, the largest first.
std::vector<std::size_t> leading_ranks(const std::vector<double>& amounts);

}  // namespace mpisample::analysis
