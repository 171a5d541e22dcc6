#pragma once

// The summary's sentences and tables on files, memory, counters, libraries, placement and efficiency.

#include "output/report/summary_parts.hpp"

namespace mpisample::output {

/// A line each on efficiency, memory and bytes, as far as the run has them.
std::vector<std::string> cost_facts(const model::Profile& profile, const analysis::Summary& summary);

Table library_table(const model::Profile& profile, const std::vector<analysis::LibraryCost>& libraries);

/// Tables that do not matter in this run are marked KeyedTable::is_minor.
std::vector<KeyedTable> cost_tables(const model::Profile& profile, const analysis::Summary& summary);

/// Each rank's memory, bytes, counters and CPUs, for the text.
Table rank_cost_table(const model::Profile& profile, const analysis::Costs& costs);

/// Adds `efficiency`, and the costs of each of `ranks`.
void add_costs_json(const model::Profile& profile, const analysis::Costs& costs, Json& summary);

/// With null for what is not known.
Json efficiency_json(const std::optional<analysis::Efficiency>& efficiency);

}  // namespace mpisample::output
