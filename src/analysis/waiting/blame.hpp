#pragma once

// Blame: charges the time that ranks wait in MPI to the code that caused it. docs/waiting.md has the method. Amounts
// are in sampling periods.

#include <string>
#include <vector>

#include "analysis/replay/delay_costs.hpp"
#include "analysis/waiting/charges.hpp"

namespace mpisample::analysis {

/// Waiting that one rank has caused in one way.
struct Cause {
    enum class Sort : std::uint8_t {
        more_work,
        stall,  ///< One delay, far longer than the rank's usual turns.
        late_progress,
    };

    std::uint32_t rank = 0;
    Sort sort = Sort::more_work;
    bool has_idle_waiter = false;  ///< The waiting rank had next to no work of its own during the delay.
    Place place = 0;
    double periods = 0;
};

/// It keeps no reference to the ReplayedRun.
struct Blame {
    /// It reads the timelines that it needs.
    explicit Blame(ReplayedRun& run);

    /// Why little or nothing is blamed. Empty if most of the waiting is.
    std::string warning() const;

    Charges charges;

    /// Before waits in OpenMP barriers are passed on to other threads. Empty if no calls were recorded.
    std::vector<Cause> causes;

    std::vector<Delay> delays;
    std::vector<bool> is_stall;  ///< By delay.
    std::size_t ranks = 0;

    /// False if no calls were recorded. The charges then show only what ran while others waited.
    bool knows_causes = false;

    // All waiting, as in the table of states, and two parts of it that are charged to nobody.
    double waiting = 0;
    double for_any_source = 0;
    double unexplained = 0;
};

/// For a run without calls: charges each moment's waiting to the ranks that work then. Sets the amounts too.
void blame_what_ran_meanwhile(const ReplayedRun& run, Blame& blame);

}  // namespace mpisample::analysis
