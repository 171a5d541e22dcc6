#pragma once

// The last that is known of one rank at a given moment, from its samples and its standstills.

#include <map>
#include <optional>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

struct RankSnapshot {
    using Activity = model::Standstill::Activity;

    // From the samples of the thread that stands for the rank: its last stacks inside and outside MPI.
    StackId in_mpi = root_stack, outside = root_stack;
    std::int64_t in_mpi_ns = 0, outside_ns = 0;  ///< When each was last seen.
    std::int64_t end_ns = 0;
    bool mostly_polls = false;  ///< Since its last turn, it has been in MPI or asleep more than at work.

    // From its other threads, in the last second.
    bool has_thread_at_work = false, has_thread_in_mpi = false;

    /// Its latest standstill. For a run without recorded calls, it is made up from the samples.
    model::Standstill still;
    bool has_calls = false;
    bool went_on = false;                ///< The standstill has ended after that moment.
    std::int64_t longest_before_ns = 0;  ///< The longest of its earlier standstills in MPI.

    /// Its counters of operations. Empty unless its latest standstill has them.
    std::optional<std::map<format::mpi::CounterKey, std::uint64_t>> counts;

    bool is_in_call() const { return still.activity == Activity::in_call || still.activity == Activity::polling; }
};

class SnapshotReader {
public:
    SnapshotReader(const Profile& profile, const MpiStacks& mpi);

    RankSnapshot read(model::RankReader& rank, std::int64_t moment_ns) const;

private:
    bool is_at_work(const Count& count) const;

    const Profile& profile_;
    const MpiStacks& mpi_;
    std::vector<bool> sleeps_for_a_time_;  ///< By stack.
};

}  // namespace mpisample::analysis
