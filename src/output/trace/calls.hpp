#pragma once

#include <span>
#include <string>

#include "analysis/sites/call_sites.hpp"
#include "output/table.hpp"

namespace mpisample::output {

struct CallsOptions {
    bool is_traced = false;
    bool all_unpatched =
        false;             ///< Otherwise only the first few of the functions that could not be patched are listed.
    std::size_t top = 20;  ///< Of the sites.
};
std::string calls_text(const analysis::CallTotals& totals, const analysis::CallSites& sites,
                       const CallsOptions& options);
std::string calls_json(const analysis::CallTotals& totals, const analysis::CallSites& sites);

Table call_changes_table(std::span<const analysis::CallChange> changes);

/// "function", "mpi" or "region".
const char* kind_name(format::FunctionKind kind);

}  // namespace mpisample::output
