#pragma once

// Chooses the windows that stand for the gaps between two windows.
//
// The two next to them would do if a program changed slowly. But many go through the same phases again and again, such
// as the solvers of a time step, and each phase outlasts a window. A window then shows the one phase that it happened
// to hit, and a few dozen windows give each phase a share that is off by ten points.
//
// Samples are far more, and each knows the class of its turn. So the gaps are taken as a mixture of nearby windows,
// with the shares that best explain their samples. Expectation maximisation finds those. It starts with nearly all on
// the two neighbours, and runs only a few rounds. So another window gains a share only if it has turns that they lack,
// and among windows that look alike the nearest count.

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
    /// A window is known by a time in it, so that a lane whose samples were not read can follow another's choice.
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

/// For each window of a lane that has several, the one nearby that looks most like it. How much the two differ is what
/// samples cannot correct. Both are places in Replay::segments.
std::vector<std::pair<std::uint32_t, std::uint32_t>> pair_like_windows(const Replay& replay, const Lane& lane);

}  // namespace mpisample::analysis
