#pragma once

// The messages that mpisample-collapse prints on standard error.

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/waiting/blame.hpp"
#include "model/profile.hpp"
#include "options.hpp"

namespace mpisample::collapse {

void tell_outside_mpi(std::uint64_t outside, std::uint64_t total);

/// Suggests --time wall if the main threads were blocked for more than a tenth of the run.
void tell_if_much_blocked(const model::Profile& profile);

void tell_limits_of_blame(const model::Profile& profile, const analysis::Blame& blame);

/// Prints the numbers of ranks and samples, and the shares that are truncated and lost.
void tell_closing_line(const model::Profile& profile);

/// Why no stack is left, and what to try.
std::string explain_no_stacks(const model::Profile& profile, const Options& options);

std::string table_of_runs(const std::vector<model::RunListing>& runs);

}  // namespace mpisample::collapse
