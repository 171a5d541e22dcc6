#pragma once

// The data that the HTML page needs beyond the summary.

#include <string>
#include <vector>

#include "analysis/messages/messages.hpp"
#include "analysis/report/call_graph.hpp"
#include "analysis/report/summary.hpp"
#include "analysis/sites/call_sites.hpp"

namespace mpisample::analysis {

struct Details {
    std::vector<std::string> counter_names;          ///< Without the one that --metric has put in the place of time.
    std::vector<std::vector<Count>> counter_totals;  ///< For each of them.
    std::vector<SourceCost> wall_lines, cpu_lines;   ///< Of all functions whose file is known.
    CallSites sites;                                 ///< These two are empty unless the whole run is chosen.
    TrafficBlocks traffic;
};

/// The profile has to be loaded with lines and calls.
Details find_details(const Profile& profile, const Summary& summary);

}  // namespace mpisample::analysis
