#pragma once

// Which code fills a turn. A step may be far shorter than a sampling period, so a turn is described by the samples of
// all turns of its class: see format::mpi::turn_class(). Where a class runs other code in a later phase of the run, it
// has a mix for each.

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
    double samples = 0;  ///< How many independent ones the shares rest on.

    double share_at(Place place) const;
};

/// Whether some place's shares in the two differ by more than chance allows.
bool differ(const Mix& one, const Mix& other);

/// All that a rank did but for waiting and MPI's start and end.
struct Work {
    Mix own;      ///< As the samples show it, so that other load does not make a rank look slow.
    Mix lasted;   ///< As the turns' lengths have it: with its time without a CPU, and its share of the lost time.
    Mix helpers;  ///< What the other threads ran.
};

/// From RankReader::counts().
Work work_of(const CodePaths& paths, const MpiStacks& mpi, std::span<const Count> counts, const RankTimes& times);

class ClassMixes {
public:
    ClassMixes(const SampledTurns& sampled, model::TimeSpan span);

    /// For a turn that ends at that time. Both are null if no such turn was sampled. A rare length takes the mix of a
    /// similar one at its site, up to `reach` classes away.
    const Mix* of_stretch(std::uint32_t turn_class, std::int64_t end_ns,
                          std::uint32_t reach = format::mpi::classes_in_doubling) const;
    const Mix* of_call(std::uint32_t turn_class, std::int64_t end_ns) const;

    /// A class that is rare in each rank, as when ranks are late in turn, says little in any of them. So a mix of few
    /// samples gives way to that of all ranks in its class, unless the two differ beyond chance. Null entries are
    /// skipped.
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
