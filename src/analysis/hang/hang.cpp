// Finds a deadlock or another hang in the wait-for graph of the ranks.
//
// A rank waits for a set of ranks, and needs either all of them or any one. A cycle alone thus proves no deadlock, and
// the graph is reduced instead: every rank that might go on is removed, then every rank that those could release, and
// so on. What remains is deadlocked. Only proven edges (see awaited.hpp) hold a rank in.
//
// Without a deadlock the job may still hang, behind a rank that has ended or stays outside MPI. Such ranks are the
// *roots*. A rank that waits, directly or not, for one that still makes progress is not stuck.

#include "analysis/hang/hang.hpp"

#include <algorithm>
#include <csignal>

#include "analysis/hang/awaited.hpp"
#include "analysis/mpi_state/own_code.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"

namespace mpisample::analysis {
namespace {

constexpr std::int64_t shortest_hang_ns = base::ns_per_second;

/// A shell passes the signal that has ended its command on as an exit status.
int signal_of(const format::Ending& ending) {
    return ending.exit_code > 128 && ending.exit_code < 160 ? ending.exit_code - 128 : ending.signal;
}

class HangSearch {
public:
    HangSearch(const Profile& profile, const MpiStacks& mpi)
        : profile_(profile), mpi_(mpi), own_(profile, mpi), sights_(profile.ranks.size()) {
        hang_.freshness = find_freshness(profile);
        moment_ns_ = std::min(profile.selection.to_ns, hang_.freshness.cutoff_ns());
        const Sighter sighter(profile, mpi);
        profile.for_each_rank("finding where ranks stand", [&](std::size_t index, model::RankReader& rank, unsigned) {
            sights_[index] = sighter.sight(rank, moment_ns_);
        });
        hang_.died = find_death();
        hang_.rank_sets.emplace_back();
        AwaitedRanks awaited(profile, sights_, hang_.rank_sets);
        for (std::size_t index = 0; index < sights_.size(); ++index) add_stand(index, awaited);

        sets_with_.resize(sights_.size());
        for (const std::vector<std::uint32_t>& ranks : hang_.rank_sets) {
            std::vector<std::size_t>& indices = recorded_.emplace_back();
            for (const std::uint32_t rank : ranks) {
                const auto index = index_of_rank(profile, rank);
                if (!index) continue;
                indices.push_back(*index);
                sets_with_[*index].push_back(recorded_.size() - 1);
            }
        }
    }

    Hang conclude() && {
        const std::vector<bool> is_deadlocked = find_deadlocked();
        find_cycle(is_deadlocked);
        free_ranks_behind_progress(is_deadlocked);
        find_roots();
        // A root that computes may yet finish, so waiting for it is a hang only if it has lasted twice as long as any
        // earlier wait.
        const auto computes = [&](std::size_t root) {
            return !hang_.stands[root].has_ended && hang_.stands[root].call.empty();
        };
        const bool may_go_on = hang_.cycle.empty() && std::ranges::any_of(hang_.roots, computes);
        const bool all_stand =
            std::ranges::all_of(hang_.stands, [](const Stand& s) { return s.is_stuck || s.has_ended; });
        for (std::size_t index = 0; index < sights_.size(); ++index) {
            const Stand& stand = hang_.stands[index];
            if (!stand.is_stuck || (recorded_[stand.waits_for].empty() && !all_stand)) continue;
            if (may_go_on && stood_ns(index) < 2 * sights_[index].longest_before_ns) continue;
            hang_.hung = true;
            hang_.since_ns = std::max(hang_.since_ns, stand.since_ns);
        }
        return std::move(hang_);
    }

private:
    std::int64_t stood_ns(std::size_t index) const {
        const LastSight& sight = sights_[index];
        return sight.still.activity == LastSight::Activity::moved_on ? 0 : sight.end_ns - sight.still.since_ns;
    }

    std::optional<std::size_t> find_death() const {
        std::optional<std::size_t> first;
        format::Ending how;
        for (std::size_t index = 0; index < sights_.size(); ++index) {
            const model::Rank& rank = profile_.ranks[index];
            if (!rank.ending || (rank.ending->exit_code <= 0 && rank.ending->signal == 0) || rank.end_ns > moment_ns_)
                continue;
            if (first && profile_.ranks[*first].end_ns <= rank.end_ns) continue;
            first = index;
            how = *rank.ending;
        }
        if (!first) return std::nullopt;
        const LastSight& sight = sights_[*first];
        const int signal = signal_of(how);
        const bool was_ended = signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
                               (signal == SIGKILL && sight.is_in_call() && stood_ns(*first) >= shortest_hang_ns);
        const bool left_mpi = sight.has_calls ? !sight.still.lists.has_finalized : signal != 0;
        return left_mpi && !was_ended ? first : std::nullopt;
    }

    void locate(StackId stack, Stand& stand) const {
        if (mpi_.in_gpu(stack)) stand.gpu_call = mpi_.call(stack);
        if (const Frame* const frame = own_.innermost(stack))
            std::tie(stand.function, stand.file, stand.line) = std::tie(frame->name, frame->file, frame->line);
    }

    void add_stand(std::size_t index, AwaitedRanks& awaited) {
        const LastSight& sight = sights_[index];
        const model::Rank& rank = profile_.ranks[index];
        Stand& stand = hang_.stands.emplace_back();
        is_proven_.push_back(false);
        stand.has_died = hang_.died == index;
        stand.has_ended = stand.has_died || (has_ended_well(rank) && rank.end_ns <= moment_ns_);
        stand.is_unknown = hang_.freshness.is_overdue[index];
        const bool moves = sight.still.activity == LastSight::Activity::moved_on;
        stand.since_ns = stand.is_unknown || stand.has_ended ? rank.end_ns
                         : moves                             ? sight.end_ns
                                                             : sight.still.since_ns;
        if (stand.is_unknown || (stand.has_ended && !stand.has_died)) return;

        const bool was_last_in_mpi = sight.in_mpi_ns > sight.outside_ns;
        if (!sight.is_in_call() || stand.has_ended) {
            if (moves && was_last_in_mpi && !stand.has_ended) stand.call = mpi_.call(sight.in_mpi);
            return locate(was_last_in_mpi ? sight.in_mpi : sight.outside, stand);
        }
        stand.call = sight.still.call;
        stand.is_polling = sight.still.activity == LastSight::Activity::polling;
        if (sight.in_mpi_ns > stand.since_ns) {
            locate(sight.in_mpi, stand);
        } else if (stand.is_polling) {
            stand.is_between_polls = true;
            locate(sight.outside, stand);
        }
        stand.has_working_thread = sight.has_thread_at_work || sight.has_thread_in_mpi;
        const bool is_long = stood_ns(index) >= shortest_hang_ns;
        const bool went_on = sight.went_on || has_ended_well(rank);
        hang_.went_on |= is_long && went_on;
        // A loop may poll between pieces of work.
        const bool is_busy = stand.is_polling && (sight.has_thread_at_work || !sight.mostly_polls);
        stand.is_stuck = is_long && !went_on && !is_busy;
        is_proven_.back() = awaited.describe(index, stand) && stand.is_stuck && !stand.is_polling &&
                            !stand.has_working_thread && sight.counts;
    }

    std::vector<std::vector<std::size_t>> waiters_by_set() const {
        std::vector<std::vector<std::size_t>> waiters(recorded_.size());
        for (std::size_t index = 0; index < sights_.size(); ++index) {
            if (hang_.stands[index].is_stuck) waiters[hang_.stands[index].waits_for].push_back(index);
        }
        return waiters;
    }

    /// The largest group of ranks of which none can go on unless another of them does.
    std::vector<bool> find_deadlocked() const {
        std::vector<bool> is_inside(sights_.size(), true);
        std::vector<std::size_t> inside(recorded_.size()), leavers;
        const std::vector<std::vector<std::size_t>> waiters = waiters_by_set();
        const auto review = [&](std::size_t index) {
            const Stand& stand = hang_.stands[index];
            const std::size_t held = inside[stand.waits_for];
            const bool stays =
                is_proven_[index] && held > 0 && (stand.needs_all || held == hang_.rank_sets[stand.waits_for].size());
            if (stays || !is_inside[index]) return;
            is_inside[index] = false;
            leavers.push_back(index);
        };
        for (std::size_t set = 0; set < recorded_.size(); ++set) inside[set] = recorded_[set].size();
        for (std::size_t index = 0; index < sights_.size(); ++index) review(index);
        for (std::size_t next = 0; next < leavers.size(); ++next) {
            for (const std::size_t set : sets_with_[leavers[next]]) {
                const bool was_whole = inside[set]-- == recorded_[set].size();
                if (was_whole || inside[set] == 0) std::ranges::for_each(waiters[set], review);
            }
        }
        return is_inside;
    }

    void find_cycle(const std::vector<bool>& is_deadlocked) {
        const auto start = std::find(is_deadlocked.begin(), is_deadlocked.end(), true);
        if (start == is_deadlocked.end()) return;
        std::vector<bool> is_on_path(sights_.size());
        std::vector<std::size_t> path;
        auto at = static_cast<std::size_t>(start - is_deadlocked.begin());
        while (!is_on_path[at]) {
            is_on_path[at] = true;
            path.push_back(at);
            at = *std::ranges::find_if(recorded_[hang_.stands[at].waits_for],
                                       [&](std::size_t index) { return is_deadlocked[index]; });
        }
        hang_.cycle.assign(std::ranges::find(path, at), path.end());
    }

    /// Clears `is_stuck` for all ranks that wait, directly or not, for one that makes progress. A wait may be long only
    /// because the partner is busy with others.
    void free_ranks_behind_progress(const std::vector<bool>& is_deadlocked) {
        std::vector<std::vector<std::size_t>> waiters = waiters_by_set();
        std::vector<std::size_t> moving;
        for (std::size_t index = 0; index < sights_.size(); ++index) {
            const Stand& stand = hang_.stands[index];
            const bool gets_on =
                stood_ns(index) < shortest_hang_ns || sights_[index].went_on || (stand.is_polling && !stand.is_stuck);
            if (!stand.has_ended && !stand.is_unknown && gets_on) moving.push_back(index);
        }
        for (std::size_t next = 0; next < moving.size(); ++next) {
            for (const std::size_t set : sets_with_[moving[next]]) {
                for (const std::size_t index : std::exchange(waiters[set], {})) {
                    if (is_deadlocked[index]) continue;
                    hang_.stands[index].is_stuck = false;
                    moving.push_back(index);
                }
            }
        }
    }

    void find_roots() {
        const std::vector<std::vector<std::size_t>> waiters = waiters_by_set();
        for (std::size_t index = 0; index < sights_.size(); ++index) {
            const bool is_awaited =
                std::ranges::any_of(sets_with_[index], [&](auto set) { return !waiters[set].empty(); });
            if (is_awaited && recorded_[hang_.stands[index].waits_for].empty()) hang_.roots.push_back(index);
        }
    }

    const Profile& profile_;
    const MpiStacks& mpi_;
    OwnCode own_;
    std::vector<LastSight> sights_;
    std::int64_t moment_ns_ = 0;
    std::vector<bool> is_proven_;  ///< By rank: it cannot go on unless a rank that it waits for does.
    std::vector<std::vector<std::size_t>> recorded_;   ///< Hang::rank_sets, as indices into Profile::ranks.
    std::vector<std::vector<std::size_t>> sets_with_;  ///< By rank: the sets that contain it.
    Hang hang_;
};

}  // namespace

bool has_ended_well(const model::Rank& rank) {
    return rank.ending && rank.ending->exit_code == 0;
}

Hang find_hang(const Profile& profile, const MpiStacks& mpi) {
    if (!profile.run.header.event_is_time)
        throw base::Error("finding a hang needs samples of time; record the job without --event");
    return HangSearch(profile, mpi).conclude();
}

}  // namespace mpisample::analysis
