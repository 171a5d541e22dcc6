#pragma once

// Charges the time that ranks wait in MPI to the code with which the delay began. docs/waiting.md has the method.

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
    bool has_idle_waiter = false;  ///< It had nothing to do meanwhile.
    Place place = 0;
    double periods = 0;
};

/// Amounts are in periods. It does not need the run after its construction.
struct Blame {
    /// It reads the timelines that it needs.
    explicit Blame(ReplayedRun& run);

    /// Why little or nothing is blamed. Empty if most of the waiting is.
    std::string warning() const;

    Charges charges;
    std::vector<Cause> causes;  ///< Before blame passes into OpenMP's teams. None without calls.
    std::vector<Delay> delays;
    std::vector<bool> is_stall;  ///< By delay.
    std::size_t ranks = 0;
    bool knows_causes = false;  ///< Otherwise it shows only what ran meanwhile.

    // All waiting, as in the table of states, and two parts of it that are charged to nobody.
    double waiting = 0;
    double for_any_source = 0;
    double unexplained = 0;
};

/// For a run without calls: charges each moment's waiting to the ranks that work then. Sets the amounts too.
void blame_what_ran_meanwhile(const ReplayedRun& run, Blame& blame);

}  // namespace mpisample::analysis
