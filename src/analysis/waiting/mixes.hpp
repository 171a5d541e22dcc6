#pragma once

// Tells which code runs in a turn. A *mix* is a distribution of time over places (see code_paths.hpp), estimated from
// samples: 70% in `solve` and 30% in `pack`, say.
//
// A turn may be far shorter than a sampling period, so most turns have no sample of their own. Each takes the mix of
// all turns of its class: see format/turn_meter.hpp. If a class runs different code in a later phase of the run, it has
// one mix for each phase, or *epoch*.

#include <memory>
#include <vector>

#include "analysis/waiting/sampled_turns.hpp"
#include "format/turn_meter.hpp"

namespace mpisample::analysis {

struct Mix {
    struct Part {
        Place place = 0;
        float share = 0;
    };

    std::vector<Part> parts;  ///< By place.
    double periods = 0;
    double samples = 0;  ///< The number of independent samples behind the shares, which sets their error.

    double share_at(Place place) const;
};

/// Whether some place's shares in the two differ by more than chance allows.
bool differ(const Mix& one, const Mix& other);

/// The mixes of a rank's whole run, without waiting and without MPI's start and end.
struct Work {
    Mix own;      ///< Without time spent preempted, so that other load does not make a rank look slow.
    Mix lasted;   ///< With time spent preempted and a share of the lost time, as the turns' durations include those.
    Mix helpers;  ///< What the other threads ran.
};

/// From RankReader::counts().
Work work_of(const CodePaths& paths, const MpiStacks& mpi, std::span<const Count> counts, const RankTimes& times);

class ClassMixes {
public:
    ClassMixes(const SampledTurns& sampled, model::TimeSpan span);

    /// The mixes of the stretch and of the call of a turn that ends at `end_ns`, or null if no such turn was sampled. A
    /// stretch whose class has no samples takes the mix of a similar length at the same site, up to `reach` classes
    /// away.
    const Mix* of_stretch(std::uint32_t turn_class, std::int64_t end_ns,
                          std::uint32_t reach = format::mpi::classes_in_doubling) const;
    const Mix* of_call(std::uint32_t turn_class, std::int64_t end_ns) const;

    /// Pools mixes across ranks. A class that is rare in each rank, as when the ranks take turns at being late, has too
    /// few samples in any one. So a mix with few samples is replaced by the joint mix of all such ranks in its class,
    /// unless the two differ beyond chance. Null entries are skipped.
    static void pool(std::span<const std::unique_ptr<ClassMixes>> ranks);

private:
    struct Epoch {
        std::uint64_t key = 0;
        std::int64_t from_ns = 0;
        Mix mix;
        std::shared_ptr<const Mix> pooled{};
    };

    const Mix* find(std::uint64_t key, std::int64_t time_ns) const;

    std::vector<Epoch> epochs_;  ///< By key and time.
};

}  // namespace mpisample::analysis
