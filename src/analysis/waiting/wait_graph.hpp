#pragma once

// Who waited for whom, for how long and when. Ranks are places in Profile::ranks, and amounts are in periods.

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "analysis/mpi_state/rank_times.hpp"

namespace mpisample::analysis {

/// The part of the run's clock that the chosen ranks and the window cover. It is never empty.
struct TimeSpan {
    std::int64_t from_ns = 0;
    std::int64_t to_ns = 1;
};
TimeSpan time_span(const Profile& profile);

/// The moments at which all ranks are compared: one in each period, or fewer where memory demands it.
struct Instants {
    explicit Instants(const Profile& profile);

    std::size_t before(std::int64_t time_ns) const {
        const std::int64_t offset = std::clamp(time_ns, span.from_ns, span.to_ns) - span.from_ns;
        return offset == 0 ? 0 : (offset - 1) / step_ns + 1;
    }

    TimeSpan span;
    std::int64_t step_ns = 1;
    std::size_t count = 0;
    double periods_each = 1;
};

/// All the waiting that has the same partners.
struct Wait {
    enum class Kind : std::uint8_t { peers, collective, finalize, any_source, unknown };
    struct Waiter {
        std::uint32_t rank = 0;
        double amount = 0;
    };

    Kind kind = Kind::unknown;
    std::vector<std::uint32_t> partners;  ///< Sorted.
    bool lacks_partners = false;          ///< Some of its peers are not recorded or chosen.
    std::vector<Waiter> waiters;          ///< By rank.
    double amount = 0;
    double doubtful = 0;  ///< Part of `amount`: no rule calls it waiting, so it is only if a partner is late.
};

struct RankWaits {
    struct Share {
        std::uint32_t wait = 0;
        double amount = 0;
    };
    struct Work {
        StackId path = root_stack;
        float amount = 0;
    };

    RankTimes times;
    double work = 0, waiting = 0;
    double sample_weight = 1;                                             ///< The mean of its samples on the CPU.
    std::int64_t started_ns = std::numeric_limits<std::int64_t>::min();   ///< When it left MPI_Init.
    std::int64_t finished_ns = std::numeric_limits<std::int64_t>::max();  ///< When it came to its last MPI_Finalize.
    std::vector<Share> waits;
    std::vector<Work> profile;  ///< By path.

    /// For each instant: one of these, or `first_wait` plus a place in `waits`.
    enum Cell : std::uint8_t { absent, works, is_waited_for, first_wait };
    std::vector<std::uint8_t> cells;
};

using MeasureRank = std::function<RankTimes(std::size_t index, model::RankReader& rank, unsigned worker)>;

class WaitGraph {
public:
    /// Reads every rank once, for `measure` and for its timeline.
    WaitGraph(const Profile& profile, const MpiStacks& mpi, const MeasureRank& measure);

    /// Whether others may have to wait for this sample.
    bool is_work(std::size_t index, const TimedCount& sample) const;

    /// One stack for all that differ only in their lines, or in MPI's insides.
    StackId path(StackId stack) const { return paths_[stack]; }

    Instants instants;
    std::vector<RankWaits> ranks;
    std::vector<Wait> waits;
    std::vector<std::vector<std::uint32_t>> waits_for_rank;  ///< For each rank, those that have it as a partner.

private:
    enum class Part : std::uint8_t { none, waits, may_wait, starts, finalizes, works };
    class Reading;

    static Part part_in(const MpiStacks& mpi, StackId stack, SampleKind kind);
    Part part_of(const TimedCount& sample) const;
    void measure_finalizing();

    std::vector<std::array<Part, sample_kind_count>> parts_;  ///< By stack and kind.
    std::vector<StackId> paths_;
};

}  // namespace mpisample::analysis
