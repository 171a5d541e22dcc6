#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "analysis/replay/replay.hpp"
#include "analysis/waiting/stretch_mixes.hpp"

namespace mpisample::analysis {

/// Completes "... needs ", for a run without calls.
inline constexpr const char* recorded_calls_remedy =
    "recorded MPI calls, and this run has none. Record it with this release, without --no-partners or --engine ring, "
    "and with an MPI that is linked dynamically";

/// A profile's replay, together with the code that its turns have run. It must not outlive the constructor's arguments.
class ReplayedRun {
public:
    /// Called for each rank while it is being read, on any thread, so that a caller needs no pass of its own.
    using VisitRank = std::function<void(std::size_t index, model::RankReader& rank, std::span<const Count> counts,
                                         const RankTimes& times, unsigned worker)>;

    /// Reads every rank once, and the timelines of sample_of_ranks(). Throws base::Error if the run's event is not
    /// time.
    ReplayedRun(const Profile& profile, const MpiStacks& mpi, const VisitRank& visit = nullptr,
                CodePaths::Functions functions = CodePaths::Functions::own);

    /// False for a static MPI, the ring engine, --no-partners and files before version 3.
    bool has_calls() const { return !replay.turns.empty(); }

    /// Reads the timelines of these ranks, which takes most of a summary's time. So a large job does so only for some.
    void read_class_mixes(const std::vector<bool>& wanted);

    /// The ranks whose timelines are read by default: all of a small job, and evenly spaced ones of a large job.
    std::vector<bool> sample_of_ranks() const;

    /// Null for a rank whose timeline has not been read.
    const ClassMixes* class_mixes(std::size_t rank) const { return class_mixes_[rank].get(); }

    /// After read_class_mixes(). Null if no such turn was sampled, or its rank's timeline has not been read.
    const Mix* mix_of_stretch(TurnId turn) const { return stretch_mixes_ ? stretch_mixes_->of(turn) : nullptr; }

    /// Whether a path's last function is an MPI call of the kind that ends a turn. All other paths are part of the
    /// stretches.
    bool ends_turns(Path path) const { return ends_turns_[path]; }

    double periods(double time_ns) const { return time_ns / static_cast<double>(profile.run.header.period); }
    double seconds(double periods) const { return periods * profile.amount(1); }

    const Profile& profile;
    const MpiStacks& mpi;
    std::shared_ptr<const TeamStacks> teams;
    std::shared_ptr<const CodePaths> paths;
    std::vector<RankTimes> times;  ///< By rank, with the waiting that the replay has found.
    std::vector<Work> work;        ///< By rank.
    Replay replay;

private:
    std::vector<std::unique_ptr<ClassMixes>> class_mixes_;
    std::unique_ptr<StretchMixes> stretch_mixes_;
    std::vector<bool> ends_turns_;
};

/// Corrects the ranks' states, whose waiting was guessed from function names, to the waiting that the replay has found.
void correct_waiting(const Replay& replay, const MpiStacks& mpi, double period_ns, std::span<RankTimes> ranks);

}  // namespace mpisample::analysis
