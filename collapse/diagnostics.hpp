#pragma once

// What the collapser says beside the stacks.

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/waiting/blame.hpp"
#include "model/profile.hpp"
#include "options.hpp"

namespace mpisample::collapse {

void tell_outside_mpi(std::uint64_t outside, std::uint64_t total);

/// Names --time wall if the main threads were blocked for more than a tenth of the run.
void tell_if_much_blocked(const model::Profile& profile);

void tell_limits_of_blame(const model::Profile& profile, const analysis::Blame& blame);

/// Ranks, samples, and the shares truncated and lost.
void tell_closing_line(const model::Profile& profile);

/// Why no stack is left, and what to try.
std::string explain_no_stacks(const model::Profile& profile, const Options& options);

std::string table_of_runs(const std::vector<model::RunListing>& runs);

}  // namespace mpisample::collapse
