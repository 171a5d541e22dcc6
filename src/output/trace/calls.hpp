#pragma once

#include <span>
#include <string>

#include "analysis/call_totals.hpp"
#include "output/table.hpp"

namespace mpisample::output {

/// Lists only the first few of the functions that could not be patched, unless `all_unpatched`.
std::string calls_text(const analysis::CallTotals& totals, bool all_unpatched);
std::string calls_json(const analysis::CallTotals& totals);

Table call_changes_table(std::span<const analysis::CallChange> changes);

/// "function", "mpi" or "region".
const char* kind_name(format::FunctionKind kind);

}  // namespace mpisample::output
