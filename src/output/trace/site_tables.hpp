#pragma once

#include <span>

#include "analysis/sites/call_sites.hpp"
#include "output/table.hpp"

namespace mpisample::output {

/// One row for each of the first `top` sites, and under a site with several sizes one for each of those.
Table site_table(const analysis::CallSites& sites, std::size_t top);

/// Notes on what the counts lack, and on the settings that select other algorithms for the first `top` sites.
std::vector<std::string> site_notes(const analysis::CallSites& sites, std::size_t top);

Json sites_json(const analysis::CallSites& sites);

Table site_changes_table(std::span<const analysis::SiteChange> changes);

}  // namespace mpisample::output
