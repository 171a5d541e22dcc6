#pragma once

// Explains waiting by totals over the run, which needs no two samples to be simultaneous and so holds for steps far
// shorter than a period. A partner that works longer than the rank that waits for it is a cause. One that does not was
// itself held up, and passes the waiting on to the causes of its own.

#include <vector>

#include "analysis/waiting/wait_graph.hpp"

namespace mpisample::analysis {

struct Delay {
    double caused = 0;         ///< The waiting that began with this rank.
    std::uint32_t waiter = 0;  ///< A typical rank among those that waited for it directly.
    double lead = 0;           ///< How much longer than that one it worked.
};

struct Delays {
    std::vector<Delay> of_rank;
    std::vector<double> open;   ///< For each wait, the share that is still to be explained.
    double for_any_source = 0;  ///< Waiting for whichever rank comes first, while most of them are busy.
};

Delays find_delays(const WaitGraph& graph);

}  // namespace mpisample::analysis
