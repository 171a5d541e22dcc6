#pragma once

#include "output/html/page_grid.hpp"
#include "output/html/page_stacks.hpp"

namespace mpisample::output {

/// The page's weights are whole numbers of this part of a period, as blame comes in fractions.
constexpr std::uint64_t page_weights_per_period = 64;

/// Reads all timelines, and sets `picture` and `cells`: see page/types.d.ts.
void add_page_timeline(const model::Profile& profile, const analysis::MpiStacks& mpi, const analysis::Summary& summary,
                       const PageStacks& stacks, const PageGrid& grid, Json& data);

/// The longest traced calls of some ranks, or null if nothing was traced.
Json page_trace(const model::Profile& profile, const PageGrid& grid);

}  // namespace mpisample::output
