#pragma once

// Charges the time that ranks wait in MPI to the code with which the delay began. docs/waiting.md has the method:
// totals explain what they can (waiting/delays.hpp), and the rest goes to what ran meanwhile (waiting/meanwhile.hpp).

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/openmp/team_blame.hpp"
#include "analysis/waiting/delays.hpp"
#include "analysis/waiting/meanwhile.hpp"

namespace mpisample::analysis {

class Blame {
public:
    /// What one rank is charged. It includes time off the CPU, whatever --time says.
    class OfRank {
    public:
        /// The periods that one sample is charged.
        double charge(const TimedCount& sample) const;

        std::vector<Count> counts;  ///< In place of RankReader::counts().

    private:
        friend class Blame;
        OfRank(const Blame& blame, std::size_t index) : blame_(blame), index_(index) {}
        double meanwhile(const TimedCount& sample) const;

        const Blame& blame_;
        std::size_t index_;
        double meanwhile_scale_ = 0;                 ///< Makes up for samples that overlap.
        std::unordered_map<StackId, double> rates_;  ///< For each period of a path that delayed others.
        std::optional<TeamBlame> passed_on_;         ///< For a program with OpenMP.
    };

    /// Reads every rank once, for `measure` and for its timeline. Throws base::Error if the run's event is not time.
    Blame(const Profile& profile, const MpiStacks& mpi, const MeasureRank& measure);
    Blame(const Profile& profile, const MpiStacks& mpi)
        : Blame(profile, mpi,
                [&](std::size_t, model::RankReader& rank, unsigned) { return measure_rank(mpi, rank.counts()); }) {}

    /// For Profile::ranks[index], whose timeline it reads if it is charged at all. Several threads may ask at once.
    OfRank of_rank(std::size_t index, model::RankReader& rank) const;
    std::vector<Count> counts(std::size_t index, model::RankReader& rank) const { return of_rank(index, rank).counts; }

    const std::vector<RankWaits>& ranks() const { return graph_.ranks; }
    const std::vector<Wait>& waits() const { return graph_.waits; }
    const std::vector<Delay>& delays() const { return delays_.of_rank; }

    /// In periods: all waiting, and two parts of it that are charged to nobody.
    std::uint64_t waiting() const { return waiting_; }
    std::uint64_t unexplained() const;
    std::uint64_t for_any_source() const;

    /// The share of the waiting whose partners are not known.
    double share_without_partners() const { return share_without_partners_; }
    bool follows_partners() const { return share_without_partners_ <= 0.5; }

    /// Why little or nothing is blamed. Empty if most of the waiting is.
    std::string warning() const;

private:
    TeamStacks teams_;
    WaitGraph graph_;
    Delays delays_;
    Meanwhile meanwhile_;
    std::uint64_t waiting_ = 0;
    double share_without_partners_ = 0;
};

}  // namespace mpisample::analysis
