#pragma once

// A *finding* is something worth fixing in a run, with its cost, its place in the program and its evidence. Each kind
// has one detector, which reads the evidence and adds *candidates*. make_findings() drops the candidates that other
// load on the machine could explain, predicts what the fix of each would save, and ranks them. docs/findings.md and
// docs/waiting.md give the thresholds.
//
// *Load* is the time for which a rank was ready to run but had no CPU. The *length* of a problem on a rank is how much
// of that rank's elapsed time it takes.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/costs/costs.hpp"
#include "analysis/findings/burdens.hpp"
#include "analysis/hang/hang.hpp"
#include "analysis/messages/queues.hpp"
#include "analysis/openmp/openmp_summary.hpp"
#include "analysis/waiting/blame.hpp"
#include "analysis/waiting/prediction.hpp"

namespace mpisample::analysis {

struct Finding {
    enum class Kind : std::uint8_t {
        imbalance,
        serial,
        latency,
        late_progress,
        rank_died,
        matching,
        slow_transport,
        page_faults,
        system_calls,
        garbage_collection,
        oversubscribed,
        shared_cpus,
        io,
        memory_growth,
        openmp,
        slow_library,
        scalar_loop,
        gpu_idle,
    };
    static constexpr std::array<std::string_view, 18> kind_names{
        "imbalance",      "serial",         "latency",     "late_progress", "rank_died",
        "matching",       "slow_transport", "page_faults", "system_calls",  "garbage_collection",
        "oversubscribed", "shared_cpus",    "io",          "memory_growth", "openmp",
        "slow_library",   "scalar_loop",    "gpu_idle"};

    /// Tells the variants of a kind apart, where they need different remedies.
    enum class Form : std::uint8_t {
        plain,
        repeated_faults,
        mostly_loads,
        team_waiting,
        uneven_team,
        serial_code,
        opening_regions,
    };

    /// Sets a saving that is estimated without the replay, with an assumed error of 15%.
    void estimate_gain(double saves_s) { gain = {saves_s, 0.15 * saves_s}; }

    /// The kinds before page_faults are about how the ranks work together.
    bool is_within_ranks() const { return kind >= Kind::page_faults; }

    Kind kind = Kind::imbalance;
    std::optional<Prediction> gain{};
    double cost_s = 0;  ///< Summed over ranks: the waiting that it has caused, or the time that it takes.
    std::string function{}, caller{};
    std::vector<std::size_t> ranks{};  ///< In Profile::ranks, the worst first.
    std::string file{};
    std::uint32_t line = 0;
    double max_saving_s = 0;  ///< The most that a fix could save. It ranks a finding that has no `gain`.

    // The evidence. Each kind sets only the fields that apply to it.
    double blocked_s = 0;          ///< Part of `cost_s`: the function was asleep.
    bool is_stall = false;         ///< Most of the cost comes from single long delays.
    double late_s = 0;             ///< The function's mean time on `ranks`.
    double mean_s = 0;             ///< Its mean time on all ranks.
    std::string call{};            ///< The function of MPI or of a GPU that has most of the cost.
    double calls = 0;              ///< How many calls a rank makes, or regions it opens.
    MatchQueues queues{};          ///< Of the first of `ranks`.
    std::string faster_network{};  ///< Empty where TCP is used within a host.
    Form form = Form::plain;
    double function_share = 0;  ///< Of `cost_s`.
    std::string subject{};      ///< See Burdens::subject().
    double subject_share = 0;
    Crowding crowding{};  ///< The worst of the crowded sets of CPUs, whose number is `groups`.
    std::size_t groups = 0, threads = 0;
    unsigned cpu_vector_bits = 0;
    double gpu_wait_s = 0;  ///< Of the first of `ranks`.
};

/// A part of the run with the same stragglers throughout. A *straggler* is a rank that others keep waiting for.
struct Phase {
    model::TimeSpan time;
    std::vector<std::size_t> stragglers;  ///< In Profile::ranks.
};

/// Each rank's blame by place, after that on OpenMP barriers has passed to the threads that were working.
using BlameByRank = std::vector<std::vector<std::pair<Place, double>>>;

struct Findings {
    std::vector<Finding> list;       ///< The largest first.
    bool is_hidden_by_load = false;  ///< A lack of CPUs could explain what would otherwise be a finding.
    std::vector<Phase> phases;
    std::optional<Prediction> ideal_network;
};

/// What the detectors of causes within a rank read. Lengths are in periods.
struct SampleEvidence {
    const Profile& profile;
    const CodePaths& paths;
    std::span<const RankTimes> times;
    const Costs& costs;
    const OpenmpSummary& openmp;
    const Burdens& burdens;
    std::span<const RankBurdens> rank_burdens;

    double seconds(double periods) const { return periods * profile.amount(1); }

    /// Whether it is worth a finding if one rank loses this much.
    bool is_notable(double length) const;

    /// Starts a finding, with its ranks, cost and size, for a problem that has these `lengths` on the ranks.
    Finding finding_for(Finding::Kind kind, const std::vector<double>& lengths) const;
};

/// What the detectors of causes between ranks read.
struct Evidence {
    const ReplayedRun& run;
    const Blame& blame;
    const BlameByRank& blamed;
    const std::optional<Hang>& hang;

    /// The longest life of a rank, which is the base of every share.
    double elapsed_s() const;

    /// In periods: the least cost that is worth a finding, if that takes this share of the run.
    double least_notable(double share) const;

    double rank_count() const { return static_cast<double>(run.times.size()); }
};

/// A finding whose gain has yet to be predicted.
struct Candidate {
    Finding finding;
    std::optional<Scenario> fix{};
    bool may_be_load = false;
};

/// `replayed` is null where ranks are not compared.
Findings make_findings(const SampleEvidence& samples, const Evidence* replayed);

// The detectors.
void detect_crowding(const SampleEvidence& evidence, std::vector<Candidate>& candidates);
void detect_openmp(const SampleEvidence& evidence, std::vector<Candidate>& candidates);
void detect_memory(const SampleEvidence& evidence, std::vector<Candidate>& candidates);
void detect_needless_work(const SampleEvidence& evidence, std::vector<Candidate>& candidates);
void detect_launching(const SampleEvidence& evidence, std::vector<Candidate>& candidates);
void detect_slow_work(const SampleEvidence& evidence, std::vector<Candidate>& candidates);

void detect_death(const Evidence& evidence, std::vector<Candidate>& candidates);
void detect_late_code(const Evidence& evidence, std::vector<Candidate>& candidates);
void detect_lone_straggler(const Evidence& evidence, std::vector<Candidate>& candidates);
void detect_late_progress(const Evidence& evidence, std::vector<Candidate>& candidates);
void detect_latency(const Evidence& evidence, std::vector<Candidate>& candidates);

// These run last, and remove the candidates that are only their symptoms.
void detect_matching(const Evidence& evidence, std::vector<Candidate>& candidates);
void detect_slow_transport(const Evidence& evidence, std::vector<Candidate>& candidates);

/// Only ranks that a finding names can be stragglers.
std::vector<Phase> find_phases(const Evidence& evidence, std::span<const Finding> findings);

/// A cost is worth a finding from this share of the run, on average over the ranks.
constexpr double notable_share = 0.05;

/// A cost below this many sampling periods is too uncertain for a finding.
constexpr double notable_periods = 30;

/// Whether load could be a third of a cost, and the rest would be below `least`, the threshold for a finding.
bool load_could_explain(double cost, double load, double least);

/// How much shorter the run would be if each rank were rid of its length. A rank's slack is its waiting in MPI plus the
/// time by which it ends early, so
///
///     shortening = min(longest length, minimum over ranks of (length + slack)).
double shortening(std::span<const RankTimes> times, const std::vector<double>& lengths);

template <typename Amounts>
auto largest_key(const Amounts& amounts) {
    return std::ranges::max_element(amounts, {}, [](const auto& entry) { return entry.second; })->first;
}

/// The ranks with at least a fifth of the largest amount, the largest first.
std::vector<std::size_t> leading_ranks(const std::vector<double>& amounts);

}  // namespace mpisample::analysis
