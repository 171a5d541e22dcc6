#pragma once

// Charges waiting to the partners that work at the same instant, through those that are themselves waiting.

#include <span>
#include <vector>

#include "analysis/waiting/wait_graph.hpp"

namespace mpisample::analysis {

struct Meanwhile {
    std::vector<std::vector<float>> charges;  ///< By rank and instant.
    double unexplained = 0;                   ///< No partner was working, nor any partner of theirs.
};

/// Of each wait, only the share that is `open` is charged. Also marks the cells of the ranks that are waited for.
Meanwhile charge_meanwhile(WaitGraph& graph, std::span<const double> open, unsigned jobs);

}  // namespace mpisample::analysis
