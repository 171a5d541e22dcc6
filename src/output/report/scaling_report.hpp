#pragma once

#include <string>

#include "analysis/costs/scaling.hpp"

namespace mpisample::output {

/// `top` is the number of functions in text.
std::string scaling_report(const analysis::Scaling& scaling, bool json, std::size_t top);

}  // namespace mpisample::output
