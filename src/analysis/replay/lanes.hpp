#pragma once

#include <functional>

#include "analysis/mpi_state/rank_times.hpp"
#include "analysis/replay/stand_ins.hpp"

namespace mpisample::analysis {

/// Reading a rank's samples with their times is slow, so in a larger job it is done for about this many ranks only.
constexpr std::size_t most_ranks_with_samples = 256;

/// The limit on each rank's turns that keeps the replay of any run well under a gigabyte.
std::size_t most_turns_of_a_rank(const Profile& profile);

/// Builds a Replay: add_rank() lays out each rank's recorded turns as lanes, and finish() matches, orders and weighs
/// them.
class ReplayBuilder {
public:
    /// The share of a turn's stretch that its thread slept, from 0 to 1.
    using SleepShare = std::function<double(const model::RecordedTurn&)>;

    explicit ReplayBuilder(const Profile& profile) : profile_(profile), ranks_(profile.ranks.size()) {}

    /// Once for each rank, on any thread.
    void add_rank(std::size_t index, model::RankTurns recorded, const RankTimes& times,
                  const format::Contents& contents, const SleepShare& sleep_share);

    Replay finish(std::span<const std::vector<SkippedSamples>> samples_by_rank) &&;

private:
    /// One rank's lanes. Its ids count from 0 until finish() joins the parts.
    struct RankPart {
        Replay replay;
        std::vector<model::Operation> operations;
    };

    const Profile& profile_;
    std::vector<RankPart> ranks_;
};

/// The steps of finish(), in order.
void match_operations(const Profile& profile, std::vector<model::Operation> operations, Replay& replay);
void order_turns(Replay& replay);
void weigh_turns(Replay& replay, std::span<const std::vector<SkippedSamples>> samples_by_rank);

}  // namespace mpisample::analysis
