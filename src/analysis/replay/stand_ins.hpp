#pragma once

// Chooses the *stand-ins* of each gap: the windows whose typical turns represent it, each with a share.
//
// The two neighbouring windows would do if a program changed slowly. But many go through the same phases again and
// again, such as the solvers of a time step, and each phase outlasts a window. A window then shows the one phase that
// it happened to hit, and with a few dozen windows a phase's share of the run is off by ten percentage points.
//
// Samples are far more numerous, cover the gaps too, and each knows the class of its turn. So the gaps between two
// windows are modelled as a mixture of nearby windows, with the shares that best explain their samples. Expectation
// maximisation (EM) finds those. It starts with nearly all weight on the two neighbours, and runs only a few rounds. So
// another window gains a share only if it has turns that the neighbours lack, and among similar windows the nearest
// win.

#include <span>
#include <vector>

#include "analysis/replay/replay.hpp"

namespace mpisample::analysis {

/// The samples of one class of turns in one gap.
struct SkippedSamples {
    std::int64_t gap_end_ns = 0;
    std::uint32_t turn_class = 0;
    bool in_call = false;
    float periods = 0, samples = 0;
};

class StandIns {
public:
    /// A window is identified by a time inside it rather than by its index. So a lane whose samples were not read can
    /// apply another lane's shares to its own windows.
    struct Share {
        std::int64_t time_ns = 0;
        double share = 0;
    };

    /// `windows` are one lane's, and not empty. Both lists are in order of time.
    StandIns(const Replay& replay, std::span<Segment* const> windows, std::span<const SkippedSamples> samples);

    /// For a gap around that time. The shares add up to 1.
    std::span<const Share> at(std::int64_t time_ns) const;

private:
    std::vector<std::int64_t> middles_ns_;    ///< Of the windows.
    std::vector<std::vector<Share>> shares_;  ///< For the time before each window, and after the last.
};

/// Pairs each window of a lane with the most similar one nearby. The difference between the two measures the error that
/// the choice of stand-ins cannot remove. Both are indices into Replay::segments. Empty if the lane has only one
/// window.
std::vector<std::pair<std::uint32_t, std::uint32_t>> pair_like_windows(const Replay& replay, const Lane& lane);

}  // namespace mpisample::analysis
