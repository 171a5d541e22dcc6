#pragma once

// Warnings that stay short for 10,000 ranks.

#include <cstdint>
#include <string>
#include <vector>

namespace mpisample::model {

/// `rank 3` or `ranks 0-2,7`, cut short if there are many ranges.
std::string describe_ranks(std::vector<std::uint32_t> ranks);

/// Prints the first few warnings, and then "and N more " followed by `more`. Control characters from files do not reach
/// the terminal.
void tell_some(const std::vector<std::string>& warnings, const std::string& more);
void tell_safely(std::string warning);

}  // namespace mpisample::model
