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
        : profile_(profile), mpi_(mpi), own_(profile, mpi), snapshots_(profile.ranks.size()) {
        hang_.freshness = find_freshness(profile);
        moment_ns_ = std::min(profile.selection.to_ns, hang_.freshness.cutoff_ns());
        const SnapshotReader snapshots(profile, mpi);
        profile.for_each_rank("finding where ranks stand", [&](std::size_t index, model::RankReader& rank, unsigned) {
            snapshots_[index] = snapshots.read(rank, moment_ns_);
        });
        hang_.died = find_death();
        hang_.rank_sets.emplace_back();
        AwaitedRanks awaited(profile, snapshots_, hang_.rank_sets);
        for (std::size_t index = 0; index < snapshots_.size(); ++index) add_position(index, awaited);

        sets_with_.resize(snapshots_.size());
        for (const std::vector<std::uint32_t>& ranks : hang_.rank_sets) {
            std::vector<std::size_t>& indices = recorded_.emplace_back();
            for (const std::uint32_t rank : ranks) {
                const auto index = profile.index_of_rank(rank);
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
            return !hang_.positions[root].has_ended && hang_.positions[root].call.empty();
        };
        const bool may_go_on = hang_.cycle.empty() && std::ranges::any_of(hang_.roots, computes);
        const bool all_stand =
            std::ranges::all_of(hang_.positions, [](const RankPosition& s) { return s.is_stuck || s.has_ended; });
        for (std::size_t index = 0; index < snapshots_.size(); ++index) {
            const RankPosition& position = hang_.positions[index];
            if (!position.is_stuck || (recorded_[position.waits_for].empty() && !all_stand)) continue;
            if (may_go_on && stood_ns(index) < 2 * snapshots_[index].longest_before_ns) continue;
            hang_.hung = true;
            hang_.since_ns = std::max(hang_.since_ns, position.since_ns);
        }
        return std::move(hang_);
    }

private:
    std::int64_t stood_ns(std::size_t index) const {
        const RankSnapshot& snapshot = snapshots_[index];
        return snapshot.still.activity == RankSnapshot::Activity::moved_on ? 0
                                                                           : snapshot.end_ns - snapshot.still.since_ns;
    }

    std::optional<std::size_t> find_death() const {
        const std::optional<std::size_t> first = profile_.first_failure();
        if (!first || profile_.ranks[*first].end_ns > moment_ns_) return std::nullopt;
        const format::Ending how = profile_.ranks[*first].ending.value_or(format::Ending());
        const RankSnapshot& snapshot = snapshots_[*first];
        const int signal = signal_of(how);
        const bool was_ended = signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
                               (signal == SIGKILL && snapshot.is_in_call() && stood_ns(*first) >= shortest_hang_ns);
        const bool left_mpi = snapshot.has_calls ? !snapshot.still.lists.has_finalized : signal != 0;
        return left_mpi && !was_ended ? first : std::nullopt;
    }

    void locate(StackId stack, RankPosition& position) const {
        if (mpi_.in_gpu(stack)) position.gpu_call = mpi_.call(stack);
        if (const Frame* const frame = own_.innermost(stack))
            std::tie(position.function, position.file, position.line) = std::tie(frame->name, frame->file, frame->line);
    }

    void add_position(std::size_t index, AwaitedRanks& awaited) {
        const RankSnapshot& snapshot = snapshots_[index];
        const model::Rank& rank = profile_.ranks[index];
        RankPosition& position = hang_.positions.emplace_back();
        is_proven_.push_back(false);
        position.has_died = hang_.died == index;
        position.has_ended = position.has_died || (has_ended_well(rank) && rank.end_ns <= moment_ns_);
        position.is_unknown = hang_.freshness.is_overdue[index];
        const bool moves = snapshot.still.activity == RankSnapshot::Activity::moved_on;
        position.since_ns = position.is_unknown || position.has_ended ? rank.end_ns
                            : moves                                   ? snapshot.end_ns
                                                                      : snapshot.still.since_ns;
        if (position.is_unknown || (position.has_ended && !position.has_died)) return;

        const bool was_last_in_mpi = snapshot.in_mpi_ns > snapshot.outside_ns;
        if (!snapshot.is_in_call() || position.has_ended) {
            if (moves && was_last_in_mpi && !position.has_ended) position.call = mpi_.call(snapshot.in_mpi);
            return locate(was_last_in_mpi ? snapshot.in_mpi : snapshot.outside, position);
        }
        position.call = snapshot.still.call;
        position.is_polling = snapshot.still.activity == RankSnapshot::Activity::polling;
        if (snapshot.in_mpi_ns > position.since_ns) {
            locate(snapshot.in_mpi, position);
        } else if (position.is_polling) {
            position.is_between_polls = true;
            locate(snapshot.outside, position);
        }
        position.has_working_thread = snapshot.has_thread_at_work || snapshot.has_thread_in_mpi;
        const bool is_long = stood_ns(index) >= shortest_hang_ns;
        const bool went_on = snapshot.went_on || has_ended_well(rank);
        hang_.went_on |= is_long && went_on;
        // A loop may poll between pieces of work.
        const bool is_busy = position.is_polling && (snapshot.has_thread_at_work || !snapshot.mostly_polls);
        position.is_stuck = is_long && !went_on && !is_busy;
        is_proven_.back() = awaited.describe(index, position) && position.is_stuck && !position.is_polling &&
                            !position.has_working_thread && snapshot.counts;
    }

    std::vector<std::vector<std::size_t>> waiters_by_set() const {
        std::vector<std::vector<std::size_t>> waiters(recorded_.size());
        for (std::size_t index = 0; index < snapshots_.size(); ++index) {
            if (hang_.positions[index].is_stuck) waiters[hang_.positions[index].waits_for].push_back(index);
        }
        return waiters;
    }

    /// The largest group of ranks of which none can go on unless another of them does.
    std::vector<bool> find_deadlocked() const {
        std::vector<bool> is_inside(snapshots_.size(), true);
        std::vector<std::size_t> inside(recorded_.size()), leavers;
        const std::vector<std::vector<std::size_t>> waiters = waiters_by_set();
        const auto review = [&](std::size_t index) {
            const RankPosition& position = hang_.positions[index];
            const std::size_t held = inside[position.waits_for];
            const bool stays = is_proven_[index] && held > 0 &&
                               (position.needs_all || held == hang_.rank_sets[position.waits_for].size());
            if (stays || !is_inside[index]) return;
            is_inside[index] = false;
            leavers.push_back(index);
        };
        for (std::size_t set = 0; set < recorded_.size(); ++set) inside[set] = recorded_[set].size();
        for (std::size_t index = 0; index < snapshots_.size(); ++index) review(index);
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
        std::vector<bool> is_on_path(snapshots_.size());
        std::vector<std::size_t> path;
        auto at = static_cast<std::size_t>(start - is_deadlocked.begin());
        while (!is_on_path[at]) {
            is_on_path[at] = true;
            path.push_back(at);
            at = *std::ranges::find_if(recorded_[hang_.positions[at].waits_for],
                                       [&](std::size_t index) { return is_deadlocked[index]; });
        }
        hang_.cycle.assign(std::ranges::find(path, at), path.end());
    }

    /// Clears `is_stuck` for all ranks that wait, directly or not, for one that makes progress. A wait may be long only
    /// because the partner is busy with others.
    void free_ranks_behind_progress(const std::vector<bool>& is_deadlocked) {
        std::vector<std::vector<std::size_t>> waiters = waiters_by_set();
        std::vector<std::size_t> moving;
        for (std::size_t index = 0; index < snapshots_.size(); ++index) {
            const RankPosition& position = hang_.positions[index];
            const bool gets_on = stood_ns(index) < shortest_hang_ns || snapshots_[index].went_on ||
                                 (position.is_polling && !position.is_stuck);
            if (!position.has_ended && !position.is_unknown && gets_on) moving.push_back(index);
        }
        for (std::size_t next = 0; next < moving.size(); ++next) {
            for (const std::size_t set : sets_with_[moving[next]]) {
                for (const std::size_t index : std::exchange(waiters[set], {})) {
                    if (is_deadlocked[index]) continue;
                    hang_.positions[index].is_stuck = false;
                    moving.push_back(index);
                }
            }
        }
    }

    void find_roots() {
        const std::vector<std::vector<std::size_t>> waiters = waiters_by_set();
        for (std::size_t index = 0; index < snapshots_.size(); ++index) {
            const bool is_awaited =
                std::ranges::any_of(sets_with_[index], [&](auto set) { return !waiters[set].empty(); });
            if (is_awaited && recorded_[hang_.positions[index].waits_for].empty()) hang_.roots.push_back(index);
        }
    }

    const Profile& profile_;
    const MpiStacks& mpi_;
    OwnCode own_;
    std::vector<RankSnapshot> snapshots_;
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
