#pragma once

// What the summary says about OpenMP.

#include "analysis/openmp/openmp_summary.hpp"
#include "output/table.hpp"

namespace mpisample::output {

Table openmp_region_table(const model::Profile& profile, const analysis::OpenmpSummary& openmp);
Table openmp_serial_table(const model::Profile& profile, const analysis::OpenmpSummary& openmp);

}  // namespace mpisample::output
