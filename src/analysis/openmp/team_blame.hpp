#pragma once

// Passes blame on within an OpenMP team. If a rank is late because its main thread waits at a barrier, the cause is the
// work of the other threads. So a waiting sample's blame goes to the samples that work in the same region at the same
// time, in proportion to their overlap with it. If there are none, it stays.

#include <functional>
#include <vector>

#include "analysis/openmp/teams.hpp"

namespace mpisample::analysis {

/// The charges of one rank's samples.
class TeamBlame {
public:
    using Charge = std::function<double(const TimedCount&)>;

    /// `direct` is what a sample is charged before any blame has passed on. It reads the timeline up to twice, and not
    /// at all for a program without OpenMP.
    TeamBlame(const TeamStacks& teams, model::RankReader& rank, Charge direct);

    /// For a sample or a part of one.
    double charge(const TimedCount& sample) const;

private:
    struct Wait {
        std::int64_t begin_ns, end_ns;
        std::uint32_t team;
        format::ThreadId thread;
        double charge;
        std::int64_t worked_ns = 0;  ///< By the other threads of the team.
    };

    /// Calls `visit` with the index of each wait in the sample's region that it overlaps, and the time that they share.
    template <typename Visit>
    void for_each_overlap(const TimedCount& sample, Visit visit) const;

    const TeamStacks& teams_;
    Charge direct_;
    std::vector<Wait> waits_;  ///< By their beginning.
    std::int64_t longest_wait_ns_ = 0;
};

}  // namespace mpisample::analysis
