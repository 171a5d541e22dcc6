#pragma once

// The parts of a page's data: see page/types.d.ts.

#include "analysis/report/details.hpp"
#include "output/html/page_grid.hpp"
#include "output/html/page_stacks.hpp"
#include "output/report/source_files.hpp"

namespace mpisample::output {

/// Null if it has no rows. Its column "share" gets the heading "% of `whole`".
Json page_table(Table table, std::string_view whole = "all");

Json page_tables(const model::Profile& profile, const analysis::Summary& summary, const analysis::CallSites& sites);

Json page_findings(const model::Profile& profile, const analysis::Summary& summary,
                   std::span<const analysis::Finding> findings);

/// Null if no message was sent.
Json page_traffic(const analysis::TrafficBlocks& traffic);

/// Reads all timelines, and sets `picture`, `cells` and `metrics`.
void add_page_timeline(const model::Profile& profile, const analysis::MpiStacks& mpi, const analysis::Summary& summary,
                       const PageStacks& stacks, const PageGrid& grid, std::span<const std::string> counters,
                       Json& data);

/// The longest traced calls of some ranks, or null if nothing was traced.
Json page_trace(const model::Profile& profile, const PageGrid& grid);

/// The lines of the functions in `names`, with their text only if there are `places` to look for it.
Json page_source(const model::Profile& profile, const analysis::Details& details, const std::vector<std::string>& names,
                 const std::optional<SourcePlaces>& places);

}  // namespace mpisample::output
