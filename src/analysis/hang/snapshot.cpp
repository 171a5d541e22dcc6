#include "analysis/hang/snapshot.hpp"

#include <algorithm>

#include "analysis/mpi_state/rank_times.hpp"
#include "analysis/mpi_state/rules.hpp"
#include "base/clock.hpp"
#include "runtimes/patterns.hpp"

namespace mpisample::analysis {
namespace {

/// Finds the standstill at `moment_ns` of the thread that stands for the rank. The counters are the rank's, so they are
/// gathered from the records of all threads.
void read_standstills(std::vector<model::Standstill> all, const std::vector<bool>& is_followed, std::int64_t moment_ns,
                      RankSnapshot& snapshot) {
    std::map<format::mpi::CounterKey, std::uint64_t> counts;
    bool is_past_moment = false;
    for (model::Standstill& still : all) {
        const bool is_own = is_followed[still.thread];
        is_past_moment |= is_own && still.since_ns > moment_ns;
        snapshot.has_calls |= is_own;
        if (is_past_moment) {
            snapshot.went_on |=
                is_own && (still.last_turn_ns > snapshot.still.last_turn_ns || still.lists.has_finalized);
            continue;
        }
        for (const auto& [key, count] : still.lists.counts) counts[key] = count;
        if (!is_own) continue;
        if (snapshot.is_in_call() && still.last_turn_ns > snapshot.still.last_turn_ns)
            snapshot.longest_before_ns =
                std::max(snapshot.longest_before_ns, still.last_turn_ns - snapshot.still.since_ns);
        snapshot.still = std::move(still);
    }
    if (snapshot.still.lists.has_counts) snapshot.counts = std::move(counts);
}

}  // namespace

SnapshotReader::SnapshotReader(const Profile& profile, const MpiStacks& mpi)
    : profile_(profile), mpi_(mpi), sleeps_for_a_time_(mpi.size()) {
    std::vector<bool> by_frame;
    by_frame.reserve(profile.frames.size());
    for (const Frame& frame : profile.frames)
        by_frame.push_back(runtimes::matches_any(rules::timed_sleeps, frame.name));
    for (StackId stack = 1; stack < mpi.size(); ++stack)
        sleeps_for_a_time_[stack] =
            sleeps_for_a_time_[profile.stacks[stack].caller] || by_frame[profile.stacks[stack].frame];
}

/// Whether a thread may yet end a deadlock by itself. One that waits for a lock or a queue cannot. One that is in a
/// timed sleep can, and so can one that waits for its GPU.
bool SnapshotReader::is_at_work(const Count& count) const {
    const State state = mpi_.state(count);
    if (mpi_.in_gpu(count.stack)) return !mpi_.is_background(count.stack);
    return state == State::compute || state == State::io ||
           (state == State::blocked && sleeps_for_a_time_[count.stack]);
}

RankSnapshot SnapshotReader::read(model::RankReader& rank, std::int64_t moment_ns) const {
    const std::vector<Count> counts = rank.counts();
    const RankTimes times = measure_rank(mpi_, counts);
    std::vector<bool> is_followed(rank.contents().threads.size());
    for (const Count& count : counts) is_followed[count.thread] = times.is_rank_thread(count);
    RankSnapshot snapshot;
    read_standstills(rank.standstills(), is_followed, moment_ns, snapshot);
    std::int64_t stay_from_ns = 0, at_work_ns = INT64_MIN, other_in_mpi_ns = INT64_MIN;
    std::int64_t idle_lead_ns = 0;
    rank.read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            if (sample.begin_ns >= moment_ns || !sample.principal) continue;
            const std::int64_t end_ns = std::min(sample.end_ns, moment_ns);
            const bool in_mpi = mpi_.in_mpi(sample.stack);
            if (!times.is_rank_thread(sample)) {
                if (in_mpi && communicates(mpi_.role(sample.stack)))
                    other_in_mpi_ns = std::max(other_in_mpi_ns, end_ns);
                if (!in_mpi && is_at_work(sample)) at_work_ns = std::max(at_work_ns, end_ns);
                continue;
            }
            snapshot.end_ns = std::max(snapshot.end_ns, end_ns);
            if (end_ns > snapshot.still.since_ns)
                idle_lead_ns += (in_mpi || is_off_cpu(sample.kind) ? 1 : -1) * (end_ns - sample.begin_ns);
            // Skip samples that do not show where the thread is now. A sleep without a known stack has only the
            // program's frame, and system time can be recorded long after it has passed.
            if (profile_.stacks[sample.stack].caller == root_stack || mpi_.state(sample) == State::unknown ||
                end_ns <= std::max(snapshot.in_mpi_ns, snapshot.outside_ns)) {
                continue;
            }
            if (in_mpi &&
                (snapshot.outside_ns >= snapshot.in_mpi_ns || mpi_.call(snapshot.in_mpi) != mpi_.call(sample.stack)))
                stay_from_ns = sample.begin_ns;
            (in_mpi ? snapshot.in_mpi : snapshot.outside) = sample.stack;
            (in_mpi ? snapshot.in_mpi_ns : snapshot.outside_ns) = end_ns;
        }
    });
    snapshot.has_thread_at_work = at_work_ns > snapshot.end_ns - base::ns_per_second;
    snapshot.has_thread_in_mpi = other_in_mpi_ns > snapshot.end_ns - base::ns_per_second;
    snapshot.mostly_polls = idle_lead_ns > 0;
    if (snapshot.has_calls) return snapshot;

    const bool stays = snapshot.in_mpi_ns > snapshot.outside_ns;
    snapshot.still.activity = stays ? RankSnapshot::Activity::in_call : RankSnapshot::Activity::outside_mpi;
    snapshot.still.since_ns = stays ? stay_from_ns : snapshot.in_mpi_ns;
    if (stays) snapshot.still.call = mpi_.call(snapshot.in_mpi);
    return snapshot;
}

}  // namespace mpisample::analysis
