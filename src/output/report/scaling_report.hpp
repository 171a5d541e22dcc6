#pragma once

#include <string>

#include "analysis/costs/scaling.hpp"
#include "output/table.hpp"

namespace mpisample::output {

Table scaled_run_table(const analysis::Scaling& scaling);
Table notable_loss_table(const analysis::Scaling& scaling);
std::vector<std::string> scaling_caveats(const analysis::Scaling& scaling);

/// `top` is the number of functions in text.
std::string scaling_report(const analysis::Scaling& scaling, bool json, std::size_t top);

}  // namespace mpisample::output
