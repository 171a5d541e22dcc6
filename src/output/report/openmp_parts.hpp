#pragma once

// What the summary says about OpenMP.

#include <string>

#include "analysis/openmp/openmp_summary.hpp"
#include "output/table.hpp"

namespace mpisample::output {

Table openmp_region_table(const model::Profile& profile, const analysis::OpenmpSummary& openmp);
Table openmp_serial_table(const model::Profile& profile, const analysis::OpenmpSummary& openmp);

/// A sentence with a space before it, or nothing if the threads lose little.
std::string openmp_verdict(const model::Profile& profile, const analysis::OpenmpSummary& openmp);

}  // namespace mpisample::output
