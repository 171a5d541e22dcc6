#include "analysis/costs/efficiency.hpp"

#include <algorithm>
#include <set>

namespace mpisample::analysis {

bool is_working(const MpiStacks& mpi, const Count& count) {
    return count.kind != SampleKind::starting && communicates(mpi.role(count.stack));
}

WorkMeter::WorkMeter(const Profile& profile, const MpiStacks& mpi) : mpi_(mpi), waits_in_openmp_(mpi.size()) {
    for (StackId stack = 1; stack < mpi.size(); ++stack) {
        const Frame& frame = profile.frames[profile.stacks[stack].frame];
        waits_in_openmp_[stack] = frame.kind == FrameKind::state && frame.name.starts_with("[OpenMP ");
    }
}

RankWork WorkMeter::measure(std::span<const Count> counts, const RankTimes& times) const {
    RankWork work;
    std::set<format::ThreadId> workers;
    for (const Count& count : counts) {
        if (!count.principal || !waits_in_openmp_[count.stack]) continue;
        work.has_openmp = true;
        if (!times.is_rank_thread(count)) workers.insert(count.thread);
    }
    work.team_size += workers.size();
    for (const Count& count : counts) {
        if (!is_working(mpi_, count)) continue;
        const State state = mpi_.state(count);
        const bool leads = times.is_rank_thread(count);
        if (leads) work.working += count.weight;
        if (is_mpi(state)) continue;
        if (leads) work.useful += count.weight;
        if (leads && state == State::unknown) work.unknown += count.weight;
        // A worker's sleeps are not work. Those too brief to get a stack are nearly always waits for the next region.
        const bool is_worker = workers.contains(count.thread) && state != State::blocked;
        if ((leads || is_worker) && !waits_in_openmp_[count.stack]) work.team_useful += count.weight;
    }
    return work;
}

std::optional<Efficiency> efficiency_of(std::span<const RankWork> ranks, std::optional<double> saved_by_ideal_network) {
    double longest = 0, most_useful = 0, all_useful = 0, unknown = 0, team_time = 0, team_useful = 0;
    for (const RankWork& rank : ranks) {
        const auto useful = static_cast<double>(rank.useful);
        longest = std::max(longest, static_cast<double>(rank.working));
        most_useful = std::max(most_useful, useful);
        all_useful += useful;
        unknown += static_cast<double>(rank.unknown);
        team_time += useful * static_cast<double>(rank.team_size);
        team_useful += static_cast<double>(rank.team_useful);
    }
    if (most_useful == 0 || unknown > all_useful / 2) return std::nullopt;
    const double mean_useful = all_useful / static_cast<double>(ranks.size());
    Efficiency efficiency{mean_useful / longest, mean_useful / most_useful, most_useful / longest, std::nullopt};
    if (std::ranges::any_of(ranks, &RankWork::has_openmp)) efficiency.openmp = std::min(1.0, team_useful / team_time);
    if (saved_by_ideal_network) {
        const double ideal = std::clamp(longest - *saved_by_ideal_network, most_useful, longest);
        efficiency.serialisation = most_useful / ideal;
        efficiency.transfer = ideal / longest;
    }
    return efficiency;
}

}  // namespace mpisample::analysis
