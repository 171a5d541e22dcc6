#include "analysis/waiting/replayed_run.hpp"

#include <fmt/format.h>

#include <map>

#include "analysis/replay/lanes.hpp"
#include "base/error.hpp"
#include "model/parallel.hpp"

namespace mpisample::analysis {
namespace {

/// A loop that sleeps between its polls is waiting too. Only the samples show that, so they are read if it could
/// matter.
bool may_sleep_between_polls(const model::RankTurns& recorded, const RankTimes& times) {
    std::int64_t between_polls_ns = 0, all_ns = 0;
    for (const model::ThreadTurns& thread : recorded.threads) {
        for (const model::RecordedTurn& turn : thread.turns) {
            between_polls_ns += turn.since_first_poll_ns - turn.polled_ns;
            all_ns += turn.end_ns - turn.begin_ns;
        }
    }
    return between_polls_ns > all_ns / 100 && times.states.of(State::blocked) > times.states.total() / 100;
}

double sleep_share(const Mix* mix) {
    double share = 0;
    for (const auto& [place, part] : mix != nullptr ? std::span(mix->parts) : std::span<const Mix::Part>())
        share += CodePaths::activity_of(place) == CodePaths::Activity::blocked ? part : 0;
    return share;
}

/// Applies --region. Calls do not record in which region they were made. So the weights of each MPI function's turns
/// are scaled down until its time matches that of its samples in the region.
void keep_to_region(Replay& replay, const MpiStacks& mpi, double period_ns, std::span<const RankTimes> ranks) {
    for (const Lane& lane : replay.lanes) {
        const std::span turns(replay.turns.begin() + lane.first, replay.turns.begin() + lane.end);
        std::vector<double> all_ns(replay.calls.size()), inside_ns(replay.calls.size());
        for (const Turn& turn : turns) all_ns[turn.call] += turn.weight * static_cast<double>(turn.call_ns());
        for (const auto& [call, states] : ranks[lane.rank].calls) {
            const auto found = std::ranges::find(replay.calls, mpi.plain_name(call));
            if (found != replay.calls.end())
                inside_ns[found - replay.calls.begin()] += static_cast<double>(states.total()) * period_ns;
        }
        for (Turn& turn : turns) {
            if (inside_ns[turn.call] < all_ns[turn.call])
                turn.weight *= static_cast<float>(inside_ns[turn.call] / all_ns[turn.call]);
        }
    }
}

}  // namespace

ReplayedRun::ReplayedRun(const Profile& profile, const MpiStacks& mpi, const VisitRank& visit,
                         CodePaths::Functions functions)
    : profile(profile),
      mpi(mpi),
      teams(std::make_shared<TeamStacks>(profile)),
      paths(std::make_shared<CodePaths>(profile, mpi, *teams, functions)),
      times(profile.ranks.size()),
      work(profile.ranks.size()),
      class_mixes_(profile.ranks.size()) {
    if (!profile.run.header.event_is_time) {
        throw base::Error(
            fmt::format("comparing ranks needs samples of time, and this run counted {}; record it without --event",
                        profile.run.header.event));
    }
    const model::TimeSpan span = model::time_span(profile);
    const std::vector<bool> is_sampled = sample_of_ranks();
    std::vector<std::vector<SkippedSamples>> skipped(times.size());
    ReplayBuilder builder(profile);
    profile.for_each_rank("reading calls", [&](std::size_t index, model::RankReader& rank, unsigned worker) {
        const std::vector<Count> counts = rank.counts();
        times[index] = measure_rank(mpi, counts);
        work[index] = work_of(*paths, mpi, counts, times[index]);
        if (visit) visit(index, rank, counts, times[index], worker);
        if (profile.run.run_count > 1) return;
        model::RankTurns recorded = rank.turns(most_turns_of_a_rank(profile));
        std::unique_ptr<ClassMixes>& mixes = class_mixes_[index];
        const bool may_sleep = may_sleep_between_polls(recorded, times[index]);
        if (may_sleep || (is_sampled[index] && !recorded.calls.empty())) {
            const SampledTurns sampled(*paths, rank, recorded, times[index]);
            mixes = std::make_unique<ClassMixes>(sampled, span);
            skipped[index] = sampled.in_gaps();
        }
        builder.add_rank(index, std::move(recorded), times[index], rank.contents(),
                         [&](const model::RecordedTurn& turn) {
                             return may_sleep ? sleep_share(mixes->of_stretch(turn.turn_class, turn.end_ns)) : 0;
                         });
    });
    replay = std::move(builder).finish(skipped);
    for (Path path = 0; path < paths->size(); ++path) {
        const std::string_view name = paths->name(path);
        ends_turns_.push_back(
            paths->is_mpi_call(path) &&
            (name == unnamed_call || std::ranges::count(replay.calls, name.substr(0, name.find('?'))) != 0));
    }
    const auto period_ns = static_cast<double>(profile.run.header.period);
    if (!profile.selection.region.empty()) keep_to_region(replay, mpi, period_ns, times);
    correct_waiting(replay, mpi, period_ns, times);
}

std::vector<bool> ReplayedRun::sample_of_ranks() const {
    std::vector<bool> chosen(times.size());
    // An odd step avoids taking the same position on every node, as ranks per node are mostly even.
    const std::size_t step =
        times.size() <= most_ranks_with_samples ? 1 : (times.size() / most_ranks_with_samples + 1) | 1;
    for (std::size_t index = 0; index < chosen.size(); index += step) chosen[index] = true;
    return chosen;
}

void ReplayedRun::read_class_mixes(const std::vector<bool>& wanted) {
    const model::TimeSpan span = model::time_span(profile);
    model::for_each_index(wanted.size(), profile.selection.jobs, "reading samples", [&](std::size_t index, unsigned) {
        if (!wanted[index] || class_mixes_[index]) return;
        const auto rank = profile.open_rank(index);
        class_mixes_[index] = std::make_unique<ClassMixes>(
            SampledTurns(*paths, *rank, rank->turns(most_turns_of_a_rank(profile)), times[index]), span);
    });
    ClassMixes::pool(class_mixes_);
    stretch_mixes_ = std::make_unique<StretchMixes>(replay, class_mixes_);
}

}  // namespace mpisample::analysis
