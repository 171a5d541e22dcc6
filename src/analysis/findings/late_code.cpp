// Finds the functions whose imbalance between ranks is worth fixing.
//
// Blame is summed from the leaves of the call tree upwards. A function becomes a finding as soon as it holds enough.
// Otherwise its blame goes on to its caller. How much waiting, as a mean over the ranks, is enough depends on how sure
// it is to be no noise:
//
// - 10% of the run in any case, unless a lack of CPUs can explain it;
// - 5%, if the late ranks also spend more time in the function over the whole run;
// - 0.1 s and 0.2%, if the blame is *lopsided* or comes from *stalls*. It is lopsided if the rank spends at least twice
//   the others' mean time in that code. A stall is a single long delay: see Cause::Sort.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/findings/findings.hpp"

namespace mpisample::analysis {
namespace {

double periods_at(const Mix& mix, Place place) {
    return mix.share_at(place) * mix.periods;
}

double periods_inside(const Mix& mix, const std::vector<bool>& paths) {
    double periods = 0;
    for (const auto& [place, share] : mix.parts) periods += paths[CodePaths::path_of(place)] ? share * mix.periods : 0;
    return periods;
}

class LateCode {
public:
    explicit LateCode(const Evidence& evidence)
        : evidence_(evidence),
          run_(evidence.run),
          paths_(*run_.paths),
          elapsed_(evidence.elapsed_s() / run_.seconds(1)),
          own_(paths_.size()),
          is_named_(paths_.size()) {
        std::vector<double> all_ranks(4 * paths_.size());
        for (const Work& work : run_.work) {
            for (const Mix* mix : {&work.own, &work.helpers}) {
                for (const auto& [place, share] : mix->parts) all_ranks[place] += share * mix->periods;
            }
        }
        for (std::size_t rank = 0; rank < run_.work.size(); ++rank) add_blame(rank, all_ranks);
        for (const Cause& cause : evidence.blame.causes) {
            Blamed& blamed = own_[CodePaths::path_of(cause.place)];
            if (cause.sort == Cause::Sort::late_progress) blamed.all -= cause.periods, blamed.lopsided -= cause.periods;
            if (cause.sort == Cause::Sort::stall) blamed.stalls += cause.periods;
            if (cause.has_idle_waiter) blamed.idle += cause.periods;
        }
    }

    void find(std::vector<Candidate>& candidates) {
        std::vector<Blamed> left = own_;
        for (auto path = static_cast<Path>(paths_.size() - 1); path != 0; --path) {
            if (is_named_[path]) continue;
            // Blame on an MPI call counts only if it is lopsided, and never passes to the caller. Equal shares of a
            // collective's copying often take unequal times, and that makes neither rank late.
            if (run_.ends_turns(path)) {
                if (is_clear({.lopsided = left[path].lopsided})) name(path, candidates);
                continue;
            }
            if (is_enough(left[path]) && !belongs_to_caller(path) && name(path, candidates)) continue;
            left[paths_.caller_of(path)].add(left[path]);
        }
    }

private:
    /// In periods.
    struct Blamed {
        double all = 0, lopsided = 0, stalls = 0, idle = 0, blocked = 0;

        void add(const Blamed& other) {
            all += other.all, lopsided += other.lopsided, stalls += other.stalls;
            idle += other.idle, blocked += other.blocked;
        }
    };

    void add_blame(std::size_t rank, const std::vector<double>& all_ranks) {
        const Work& work = run_.work[rank];
        for (const auto& [place, periods] : evidence_.blamed[rank]) {
            Blamed& blamed = own_[CodePaths::path_of(place)];
            blamed.all += periods;
            if (CodePaths::activity_of(place) == CodePaths::Activity::blocked) blamed.blocked += periods;
            const double own = periods_at(work.own, place) + periods_at(work.helpers, place);
            const double others = (all_ranks[place] - own) / (evidence_.rank_count() - 1);
            if (own >= 2 * others && own - others >= notable_periods) blamed.lopsided += periods;
        }
    }

    bool is_clear(const Blamed& blamed) const {
        const double least = std::max(0.1 / run_.seconds(1), elapsed_ / 500);
        return std::max(blamed.lopsided, blamed.stalls) / evidence_.rank_count() >= least;
    }

    double notable() const { return std::max(notable_periods, notable_share * elapsed_); }
    bool is_enough(const Blamed& blamed) const {
        return is_clear(blamed) || blamed.all / evidence_.rank_count() >= notable();
    }

    static bool is_outermost(std::string_view name) {
        return name.empty() || name == "main" || name == "MAIN__" || name == "_start";
    }

    /// Whether to name the caller instead. A helper that is called from several functions tells the user less than the
    /// caller under which it is late. The same holds for a GPU call.
    bool belongs_to_caller(Path path) const {
        const Path caller = paths_.caller_of(path);
        if (paths_.is_gpu_call(path)) return true;
        if (is_outermost(paths_.name(caller)) || paths_.caller_of(caller) == 0) return false;
        for (Path other = 1; other < paths_.size(); ++other) {
            if (paths_.name(other) == paths_.name(path) && paths_.name(paths_.caller_of(other)) != paths_.name(caller))
                return true;
        }
        return false;
    }

    /// The GPU call with the most blame, if GPU calls together have over half of `blamed`. Otherwise empty.
    std::string gpu_call_with_most(const std::vector<bool>& inside, double blamed) const {
        std::map<std::string, double> by_call;
        double all = 0;
        for (Path path = 1; path < paths_.size(); ++path) {
            if (inside[path] && paths_.is_gpu_call(path))
                by_call[paths_.name(path)] += own_[path].all, all += own_[path].all;
        }
        return 2 * all > blamed ? largest_key(by_call) : "";
    }

    /// Adds a candidate for the function of `path`, with the blame of all paths in or under that function that no
    /// finding has yet. False if the evidence is too weak after all.
    bool name(Path path, std::vector<Candidate>& candidates) {
        std::vector<bool> inside = paths_.under([&](const std::string& name) { return name == paths_.name(path); });
        Blamed blamed;
        for (Path other = 1; other < paths_.size(); ++other) {
            inside[other] = inside[other] && !is_named_[other] && run_.ends_turns(other) == run_.ends_turns(path);
            if (inside[other]) blamed.add(own_[other]);
        }
        std::vector<double> caused(run_.work.size()), spent(caused.size()), lasted(caused.size());
        for (std::size_t rank = 0; rank < caused.size(); ++rank) {
            for (const auto& [place, periods] : evidence_.blamed[rank])
                caused[rank] += inside[CodePaths::path_of(place)] ? periods : 0;
            spent[rank] = periods_inside(run_.work[rank].own, inside);
            lasted[rank] = periods_inside(run_.work[rank].lasted, inside);
        }
        Finding finding{Finding::Kind::imbalance,
                        std::nullopt,
                        run_.seconds(blamed.all),
                        paths_.name(path),
                        paths_.name(paths_.caller_of(path)),
                        leading_ranks(caused)};
        if (finding.ranks.empty()) return false;
        double late = 0, load = 0;
        for (const std::size_t rank : finding.ranks) {
            late += spent[rank] / static_cast<double>(finding.ranks.size());
            finding.late_s += run_.seconds(lasted[rank]) / static_cast<double>(finding.ranks.size());
            const RankTimes& times = run_.times[rank];
            load =
                std::max(load, static_cast<double>(run_.ends_turns(path) ? times.preempted : times.preempted_at_work));
        }
        const double mean = std::accumulate(spent.begin(), spent.end(), 0.0) / evidence_.rank_count();
        const double mean_cost = blamed.all / evidence_.rank_count();
        const bool shows_in_totals = 2 * (late - mean) >= notable() || is_clear({.lopsided = blamed.lopsided});
        const bool is_stall = is_clear({.stalls = blamed.stalls});
        finding.mean_s = run_.seconds(std::accumulate(lasted.begin(), lasted.end(), 0.0)) / evidence_.rank_count();
        // A preempted function has fewer samples, so its excess may show only in its elapsed time. Such a case is kept,
        // but marked as possibly due to load.
        const bool is_too_little = !shows_in_totals && !is_stall && mean_cost < 2 * notable();
        if (is_too_little && (load < notable() || 2 * (finding.late_s - finding.mean_s) < run_.seconds(notable())))
            return false;
        // The blame that reaches `main` is the remainder of many functions, each too little to tell from load. So only
        // its own code counts as extra work.
        const double extra_work = is_outermost(finding.function)
                                      ? own_[path].lopsided / evidence_.rank_count()
                                      : std::max(late - mean, blamed.lopsided / evidence_.rank_count());
        // Load is ruled out only if the extra work explains at least half of the waiting. A little extra work does not
        // account for all the waiting that load has added in the same function.
        // Time in an MPI call proves no work: a rank also spins there while its partner has no CPU.
        const bool is_mostly_work = !run_.ends_turns(path) && shows_in_totals && 2 * extra_work >= mean_cost;
        const bool may_be_load =
            is_too_little ||
            (!is_mostly_work && !is_clear({.stalls = blamed.stalls - load * evidence_.rank_count()}) &&
             load_could_explain(mean_cost, load * std::min(2.0, evidence_.rank_count() - 1), 2 * notable()));

        const auto median = spent.begin() + static_cast<std::ptrdiff_t>((spent.size() - 1) / 2);
        std::ranges::nth_element(spent, median);
        // The code is serialised if the waiters are mostly idle, the median rank has at least half of the late ranks'
        // work, and the waiting is at least a quarter of that work.
        if (2 * blamed.idle > blamed.all && 2 * *median >= late && 4 * mean_cost >= mean)
            finding.kind = Finding::Kind::serial;
        finding.blocked_s = run_.seconds(blamed.blocked);
        finding.call = gpu_call_with_most(inside, blamed.all);
        finding.is_stall = 2 * blamed.stalls > blamed.all;
        for (Path other = 1; other < paths_.size(); ++other) is_named_[other] = is_named_[other] || inside[other];
        candidates.push_back({std::move(finding), std::nullopt, may_be_load});
        if (!run_.ends_turns(path)) candidates.back().fix = Scenario{.is_balanced = std::move(inside)};
        return true;
    }

    const Evidence& evidence_;
    const ReplayedRun& run_;
    const CodePaths& paths_;
    double elapsed_;              ///< In periods.
    std::vector<Blamed> own_;     ///< By path, without its callees.
    std::vector<bool> is_named_;  ///< By path: it is part of a finding.
};

template <typename Measure>
std::uint64_t quartile(const std::vector<RankTimes>& ranks, bool upper, Measure measure) {
    std::vector<std::uint64_t> values(ranks.size());
    std::ranges::transform(ranks, values.begin(), measure);
    std::ranges::sort(values);
    const std::size_t from_end = (values.size() - 1) / 4;
    return values[upper ? values.size() - 1 - from_end : from_end];
}

/// For runs without recorded calls: the one rank that waits at most half as long as most ranks, and works for the
/// difference. Empty if there are several, since those may be a separate group of ranks, or the workers of an idle
/// master.
std::optional<std::size_t> lone_straggler(const std::vector<RankTimes>& ranks, std::uint64_t notable) {
    // MPI_Finalize takes every rank some time. What it takes beyond that is waiting for the last rank.
    const std::uint64_t shortest_finalize = std::ranges::min(ranks, {}, &RankTimes::finalizing).finalizing;
    const auto waiting = [&](const RankTimes& rank) {
        return rank.states.of(State::mpi_wait) + rank.finalizing - shortest_finalize;
    };
    const auto work = [](const RankTimes& rank) { return rank.states.total() - rank.states.in_mpi(); };
    const std::uint64_t usual_wait = quartile(ranks, true, waiting), usual_work = quartile(ranks, false, work);
    const auto looks_late = [&](const RankTimes& rank) {
        return 2 * waiting(rank) <= usual_wait && waiting(rank) + notable <= usual_wait &&
               work(rank) >= usual_work + std::max(notable, (usual_wait - waiting(rank)) / 2);
    };
    if (std::ranges::count_if(ranks, looks_late) != 1) return std::nullopt;
    return std::ranges::find_if(ranks, looks_late) - ranks.begin();
}

}  // namespace

void detect_late_code(const Evidence& evidence, std::vector<Candidate>& candidates) {
    if (evidence.blame.knows_causes) LateCode(evidence).find(candidates);
}

void detect_lone_straggler(const Evidence& evidence, std::vector<Candidate>& candidates) {
    if (evidence.blame.knows_causes) return;
    const ReplayedRun& run = evidence.run;
    const double notable = evidence.least_notable(notable_share);
    const auto late = lone_straggler(run.times, static_cast<std::uint64_t>(notable));
    if (!late) return;

    // Name the innermost function that holds at least 40% of its blame.
    std::vector<double> all(run.paths->size()), blocked(all.size());
    for (const auto& [place, periods] : evidence.blamed[*late]) {
        for (Path path = CodePaths::path_of(place); path != 0; path = run.paths->caller_of(path)) {
            all[path] += periods;
            if (CodePaths::activity_of(place) == CodePaths::Activity::blocked) blocked[path] += periods;
        }
    }
    const double caused = std::ranges::max(all);
    if (caused < notable) return;
    auto path = static_cast<Path>(all.size() - 1);
    while (5 * all[path] < 2 * caused) --path;
    const std::string gpu_call = run.paths->is_gpu_call(path) ? run.paths->name(path) : "";
    if (!gpu_call.empty()) path = run.paths->caller_of(path);
    Finding finding{Finding::Kind::imbalance,
                    std::nullopt,
                    run.seconds(all[path]),
                    run.paths->name(path),
                    run.paths->name(run.paths->caller_of(path)),
                    {*late}};
    finding.blocked_s = run.seconds(blocked[path]);
    finding.call = gpu_call;
    candidates.push_back({std::move(finding)});
}

}  // namespace mpisample::analysis
