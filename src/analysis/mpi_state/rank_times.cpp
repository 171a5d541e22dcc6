#include "analysis/mpi_state/rank_times.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace mpisample::analysis {
namespace {

RankTimes measure_thread(const MpiStacks& mpi, std::span<const Count> counts,
                         std::optional<format::ThreadId> mpi_thread) {
    RankTimes times;
    times.mpi_thread = mpi_thread;
    for (const Count& count : counts) {
        if (!times.is_rank_thread(count)) {
            if (mpi.state(count) == State::gpu_wait) times.gpu_wait_of_others += count.weight;
            continue;
        }
        times.states.of(mpi.state(count)) += count.weight;
        if (mpi.in_mpi(count.stack)) times.calls[mpi.call_number(count.stack)].of(mpi.state(count)) += count.weight;
        if (count.kind == SampleKind::preempted) {
            times.preempted += count.weight;
            if (!mpi.in_mpi(count.stack)) times.preempted_at_work += count.weight;
        }
        if (mpi.is_in_kernel(count)) times.system += count.weight;
        if (!communicates(mpi.role(count.stack))) times.start_and_end += count.weight;
        if (is_in_finalize(mpi, count.stack)) times.finalizing += count.weight;
    }
    return times;
}

bool only_sleeps(const RankTimes& times) {
    const std::uint64_t working_life = times.states.total() - times.start_and_end;
    return 10 * times.states.of(State::blocked) > 9 * working_life && times.states.in_mpi() == times.start_and_end;
}

std::optional<format::ThreadId> thread_most_in_mpi(const MpiStacks& mpi, std::span<const Count> counts) {
    std::map<format::ThreadId, std::uint64_t> weights;
    for (const Count& count : counts) {
        const bool in_call = mpi.in_mpi(count.stack) && communicates(mpi.role(count.stack));
        if (count.principal && in_call) weights[count.thread] += count.weight;
    }
    if (weights.empty()) return std::nullopt;
    return std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace

std::uint64_t StateWeights::total() const {
    return std::accumulate(begin(), end(), std::uint64_t{0});
}

std::uint64_t StateWeights::in_mpi() const {
    return of(State::mpi_wait) + of(State::mpi_transfer) + of(State::mpi_reduce) + of(State::mpi_match) +
           of(State::mpi_other);
}

void StateWeights::operator+=(const StateWeights& other) {
    std::ranges::transform(*this, other, begin(), std::plus<>{});
}

double preempted_share(std::span<const RankTimes> ranks) {
    std::uint64_t preempted = 0, all = 0;
    for (const RankTimes& times : ranks) preempted += times.preempted, all += times.states.total();
    return all == 0 ? 0 : static_cast<double>(preempted) / static_cast<double>(all);
}

bool is_in_finalize(const MpiStacks& mpi, StackId stack) {
    return mpi.role(stack) == CallRole::shut_down && mpi.call(stack).starts_with("MPI_Finalize");
}

RankTimes measure_rank(const MpiStacks& mpi, std::span<const Count> counts) {
    const RankTimes main_thread = measure_thread(mpi, counts, std::nullopt);
    const auto mpi_thread = only_sleeps(main_thread) ? thread_most_in_mpi(mpi, counts) : std::nullopt;
    return mpi_thread ? measure_thread(mpi, counts, mpi_thread) : main_thread;
}

std::vector<RankTimes> measure_ranks(const Profile& profile, const MpiStacks& mpi) {
    std::vector<RankTimes> times(profile.ranks.size());
    profile.for_each_rank("measuring ranks", [&](std::size_t index, model::RankReader& rank, unsigned) {
        times[index] = measure_rank(mpi, rank.counts());
    });
    return times;
}

}  // namespace mpisample::analysis
