#pragma once

// A rank's samples, gathered by the turns in which they were taken.

#include <vector>

#include "analysis/mpi_state/rank_times.hpp"
#include "analysis/replay/stand_ins.hpp"
#include "analysis/waiting/code_paths.hpp"

namespace mpisample::analysis {

/// Whether a sample tells what a thread that makes MPI calls was running. Time without a CPU has only the place where
/// the thread was last seen.
bool shows_code(const Count& count);

class SampledTurns {
public:
    struct Sample {
        std::uint32_t turn = 0;
        Place place = 0;
        bool in_call = false;
        std::uint64_t weight = 0;

        /// How many independent samples it is worth. One record of a long sleep tells more than one sample, but less
        /// than one for each period.
        double observations() const { return std::max(1.0, static_cast<double>(weight) / 10); }
    };

    struct Facts {
        std::int64_t begin_ns = INT64_MAX, end_ns = INT64_MIN;  ///< Of its samples.
        std::uint32_t turn_class = 0;  ///< 0 for the time before a thread's first turn, and after its last.

        /// If it was skipped, the end of its gap. Set only for the thread that stands for the rank.
        std::optional<std::int64_t> gap_end_ns{};
    };

    /// It reads the rank's timeline.
    SampledTurns(const CodePaths& paths, model::RankReader& rank, const model::RankTurns& kept, const RankTimes& times);

    const std::vector<Sample>& samples() const { return samples_; }
    const Facts& turn_of(const Sample& sample) const { return facts_[sample.turn]; }

    /// The samples of the skipped turns, summed by gap and class, in order of time.
    std::vector<SkippedSamples> in_gaps() const;

private:
    std::vector<Facts> facts_;
    std::vector<Sample> samples_;
};

}  // namespace mpisample::analysis
