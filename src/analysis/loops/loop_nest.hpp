#pragma once

// Finds the loops of a control-flow graph. A loop is a strongly connected component, so an irreducible loop, which has
// several entries, is found too. Its inner loops are the components that remain once the edges back to its entries are
// cut. This is Steensgaard's loop nesting forest; see Ramalingam, "On loops, dominators, and dominance frontiers"
// (TOPLAS 2002).

#include <cstdint>
#include <vector>

namespace mpisample::analysis {

using Successors = std::vector<std::vector<std::uint32_t>>;  ///< By node.

struct LoopNest {
    static constexpr std::uint32_t none = UINT32_MAX;

    struct Loop {
        std::uint32_t outer = none;
        std::uint32_t latch = 0;  ///< The last node that leads back to an entry.
    };

    std::vector<Loop> loops;
    std::vector<std::uint32_t> innermost;  ///< By node: a loop, or none.
};

LoopNest find_loop_nest(Successors graph);

}  // namespace mpisample::analysis
