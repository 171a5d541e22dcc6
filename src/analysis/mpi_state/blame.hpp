#pragma once

// Charges the time that ranks wait in MPI to what the other ranks do meanwhile.
//
// The run is looked at once in each sampling period. If W ranks wait at that instant and B work, each of the B is
// charged W / B periods, to the stack that it has then. A rank has one state at a time, so it never blames itself.
// A rank in MPI_Finalize waits for as long as another has yet to get there.

#include <array>
#include <cstdint>
#include <vector>

#include "analysis/mpi_state/rank_times.hpp"

namespace mpisample::analysis {

/// The part of the run's clock that the chosen ranks and the window cover. It is never empty.
struct TimeSpan {
    std::int64_t from_ns = 0;
    std::int64_t to_ns = 1;
};
TimeSpan time_span(const Profile& profile);

class Blame {
public:
    using MeasureRank = std::function<RankTimes(std::size_t index, model::RankReader& rank, unsigned worker)>;

    /// Reads every rank once, for `measure` and for its timeline. Throws base::Error if the run's event is not time.
    Blame(const Profile& profile, const MpiStacks& mpi, const MeasureRank& measure);
    Blame(const Profile& profile, const MpiStacks& mpi)
        : Blame(profile, mpi,
                [&](std::size_t, model::RankReader& rank, unsigned) { return measure_rank(mpi, rank.counts()); }) {}

    /// What Profile::ranks[index] is charged, in place of RankReader::counts(). These include time off the CPU,
    /// whatever --time says. Several threads may ask at once.
    std::vector<Count> counts(std::size_t index, model::RankReader& rank) const;

    /// The periods that one sample of that rank is charged.
    double charge(std::size_t index, const TimedCount& sample) const;

    /// In periods: all waiting, and that part of it during which no rank was working.
    std::uint64_t waiting() const { return waiting_; }
    std::uint64_t unexplained() const { return unexplained_; }

    /// Why little or nothing is blamed. Empty if most of the waiting is.
    std::string warning() const;

private:
    enum class Part : std::uint8_t { none, waits, finalizes, works };
    static Part part_in(const MpiStacks& mpi, StackId stack, SampleKind kind);
    Part part_of(std::size_t index, const TimedCount& sample) const;
    std::size_t instants_before(std::int64_t time_ns) const;

    std::vector<std::array<Part, sample_kind_count>> parts_;  ///< By stack and kind.
    std::vector<RankTimes> times_;
    std::vector<std::int64_t> finalize_ns_;  ///< When each rank came to MPI_Finalize.
    TimeSpan span_;
    std::int64_t step_ns_ = 1;
    std::vector<double> charged_before_;  ///< For each instant, what a rank that had always worked would owe by then.
    std::uint64_t waiting_ = 0;
    std::uint64_t unexplained_ = 0;
};

}  // namespace mpisample::analysis
